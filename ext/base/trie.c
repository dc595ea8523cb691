#include "base/trie.h"

bool trie_reserve(Task *task, Trie *trie, size_t total) {
  if (total <= trie->capacity) return true;
  size_t capacity = trie->capacity;
  if (!vector_grow(task, &trie->parent, &capacity, total, sizeof *trie->parent) ||
      !memory_resize(task, &trie->key, capacity, sizeof *trie->key) ||
      !memory_resize(task, &trie->first_child, capacity, sizeof *trie->first_child))
    return false;
  trie->capacity = capacity;
  return true;
}

static inline __attribute__((always_inline)) void prefetch_first_child(const Trie *trie,
                                                                       uint32_t node) {
  __builtin_prefetch(&trie->first_child[node]);
  __builtin_prefetch(&trie->key[node + 1]); // which is most often the next node
}

// Adds a line of only children below the newest node, which has none yet.
static bool add_chain(Task *task, Trie *trie, const uint32_t *keys, size_t count) {
  if (!trie_reserve(task, trie, trie->count + count)) return false;
  uint32_t newest = (uint32_t)trie->count - 1;
  uint32_t *parent = trie->parent + newest + 1, *key = trie->key + newest + 1;
  uint32_t *first_child = trie->first_child + newest;
  for (uint32_t i = 0; i < count; i++) {
    first_child[i] = newest + i + 1;
    parent[i] = newest + i;
    key[i] = keys[i];
  }
  first_child[count] = NONE;
  trie->count += count;
  return true;
}

bool trie_add_below(Task *task, Trie *trie, uint32_t parent, const uint32_t *keys, size_t count,
                    uint32_t *nodes) {
  size_t known = trie->count, level = 0;
  for (; level < count && trie->count == known; level++) {
    nodes[level] = parent = trie_child(task, trie, parent, keys[level]);
    if (parent == NONE) return false;
  }
  if (level < count && !add_chain(task, trie, keys + level, count - level)) return false;
  for (; level < count; level++) nodes[level] = ++parent;
  return true;
}

// ---- Following many paths at once.

// Each is false where the path goes no further, and prefetches what the other will need.
static bool walk_to_other_child(const Trie *trie, const uint32_t *keys, TriePath *path,
                                uint32_t *nodes) {
  uint32_t child =
      int_map_probe(&trie->other_children, int_map_pair(path->node, keys[path->next]))->value;
  if (child == NONE) return false;
  path->node = child;
  if (nodes) nodes[path->next] = child;
  prefetch_first_child(trie, child);
  return ++path->next < path->end;
}

static bool walk_along_first_children(const Trie *trie, const uint32_t *keys, TriePath *path,
                                      uint32_t *nodes) {
  uint32_t node = path->node, next = path->next;
  if (node != NONE) {
    uint32_t first = trie->first_child[node];
    while (first != NONE && trie->key[first] == keys[next]) {
      node = first;
      if (nodes) nodes[next] = node;
      first = ++next < path->end ? trie->first_child[node] : NONE;
    }
    path->node = node;
    path->next = next;
    if (first == NONE) return false;
  }
  int_map_prefetch(&trie->other_children, int_map_pair(node, keys[next]));
  return true;
}

void trie_follow_paths(const Trie *trie, const uint32_t *keys, TriePath *paths, size_t count,
                       uint32_t *nodes) {
  TriePath *going[TRIE_PATH_BATCH];
  size_t going_count = 0;
  for (size_t i = 0; i < count && trie->other_children.count; i++) {
    if (paths[i].next < paths[i].end) going[going_count++] = &paths[i];
    if (paths[i].node != NONE) prefetch_first_child(trie, paths[i].node);
  }
  while (going_count) {
    size_t at_forks = 0;
    for (size_t i = 0; i < going_count; i++)
      if (walk_along_first_children(trie, keys, going[i], nodes)) going[at_forks++] = going[i];
    going_count = 0;
    for (size_t i = 0; i < at_forks; i++)
      if (walk_to_other_child(trie, keys, going[i], nodes)) going[going_count++] = going[i];
  }
}

bool trie_add_paths(Task *task, Trie *trie, const uint32_t *keys, const uint32_t *ends,
                    size_t count, uint32_t *leaves) {
  for (size_t first = 0; first < count; first += TRIE_PATH_BATCH) {
    TriePath paths[TRIE_PATH_BATCH];
    size_t batch = count - first < TRIE_PATH_BATCH ? count - first : TRIE_PATH_BATCH;
    for (size_t i = 0; i < batch; i++)
      paths[i] = (TriePath){NONE, first + i ? ends[first + i - 1] : 0, ends[first + i]};
    if (!task_tick(task, paths[batch - 1].end - paths[0].next)) return false;
    trie_follow_paths(trie, keys, paths, batch, NULL);
    for (size_t i = 0; i < batch; i++) {
      uint32_t node = paths[i].node;
      for (uint32_t next = paths[i].next; next < paths[i].end; next++) {
        node = trie_child(task, trie, node, keys[next]);
        if (node == NONE) return false;
      }
      leaves[first + i] = node;
    }
  }
  return task_ok(task);
}

// ---- Grafting.

typedef struct {
  Trie *trie;
  const Trie *from;
  const uint32_t *keys;
  Children wanted; // of `from`
  uint32_t *queue;
  size_t queued;
} Graft;

// Queues a list of siblings, and starts to fetch what looking them up under `parent` will need.
static inline void queue_siblings(Graft *graft, uint32_t first, uint32_t parent) {
  const Trie *trie = graft->trie;
  if (first != NONE && parent != NONE) prefetch_first_child(trie, parent);
  for (uint32_t node = first; node != NONE; node = graft->wanted.next_sibling[node]) {
    int_map_prefetch(&trie->other_children,
                     int_map_pair(parent, graft->keys[graft->from->key[node]]));
    graft->queue[graft->queued++] = node;
  }
}

// Finds the nodes that the trie has already. It goes level by level, as then no look-up depends on
// the one before, and they can wait for memory together.
static void find_known_nodes(Task *task, Graft *graft, uint32_t root, uint32_t *copies) {
  const Trie *trie = graft->trie, *from = graft->from;
  queue_siblings(graft, graft->wanted.first_root, root);
  for (size_t i = 0; i < graft->queued; i++) {
    uint32_t node = graft->queue[i], key = graft->keys[from->key[node]];
    uint32_t parent = from->parent[node] == NONE ? root : copies[from->parent[node]];
    uint32_t copy = parent == NONE ? NONE : trie->first_child[parent];
    if (copy == NONE || trie->key[copy] != key)
      copy = int_map_get(&trie->other_children, int_map_pair(parent, key));
    copies[node] = copy;
    if (copy != NONE) queue_siblings(graft, graft->wanted.first[node], copy);
  }
  task_tick(task, graft->queued);
}

bool trie_graft(Task *task, Trie *trie, uint32_t root, const Trie *from, const bool *is_wanted,
                const uint32_t *keys, uint32_t *copies) {
  if (trie->count) {
    Graft graft = {trie, from, keys, .queue = NEW_UNSET(task, uint32_t, from->count)};
    if (children_link(task, from->parent, from->count, is_wanted, &graft.wanted))
      find_known_nodes(task, &graft, root, copies);
    children_free(&graft.wanted);
    memory_free(graft.queue);
  }
  for (size_t node = 0; node < from->count && task_tick(task, 1); node++) {
    if (!is_wanted[node] || copies[node] != NONE) continue;
    uint32_t parent = from->parent[node] == NONE ? root : copies[from->parent[node]];
    copies[node] = trie_child(task, trie, parent, keys[from->key[node]]);
  }
  return task_ok(task);
}

// ---- The rest.

bool trie_path(Task *task, const Trie *trie, uint32_t node, Indices *path) {
  size_t depth = 0;
  for (uint32_t at = node; at != NONE; at = trie->parent[at]) depth++;
  if (!VECTOR_RESERVE(task, path, depth)) return false;
  path->count = depth;
  for (uint32_t at = node; depth; at = trie->parent[at]) path->items[--depth] = at;
  return task_tick(task, path->count);
}

void trie_seal(Trie *trie) {
  memory_free(trie->first_child);
  trie->first_child = NULL;
  int_map_free(&trie->other_children);
}

void trie_free(Trie *trie) {
  trie_seal(trie);
  memory_free(trie->parent);
  memory_free(trie->key);
  *trie = (Trie){0};
}

bool children_link(Task *task, const uint32_t *parent, size_t count, const bool *is_wanted,
                   Children *children) {
  *children = (Children){NONE, memory_nones(task, count), NEW_UNSET(task, uint32_t, count)};
  if (!task_tick(task, count)) return false;
  for (size_t node = count; node--;) {
    if (is_wanted && !is_wanted[node]) continue;
    uint32_t *first = parent[node] == NONE ? &children->first_root : &children->first[parent[node]];
    children->next_sibling[node] = *first;
    *first = (uint32_t)node;
  }
  return true;
}

void children_free(Children *children) {
  memory_free(children->first);
  memory_free(children->next_sibling);
}

uint32_t *subtree_sizes(Task *task, const uint32_t *parent, size_t count) {
  uint32_t *sizes = NEW(task, uint32_t, count);
  for (size_t node = count; sizes && node--;) {
    sizes[node]++;
    if (parent[node] != NONE) sizes[parent[node]] += sizes[node];
  }
  return sizes;
}

bool preorder_build(Task *task, const uint32_t *parent, size_t count, Preorder *preorder) {
  *preorder = (Preorder){NEW_UNSET(task, uint32_t, count), subtree_sizes(task, parent, count)};
  uint32_t *next_free = NEW_UNSET(task, uint32_t, count); // position for a node's next child
  if (task_tick(task, count)) {
    for (uint32_t node = 0, next_root = 0; node < count; node++) {
      uint32_t *position = parent[node] == NONE ? &next_root : &next_free[parent[node]];
      preorder->node[*position] = node;
      next_free[node] = *position + 1;
      *position += preorder->size[node];
    }
  }
  memory_free(next_free);
  return task_ok(task);
}

void preorder_free(Preorder *preorder) {
  memory_free(preorder->node);
  memory_free(preorder->size);
}
