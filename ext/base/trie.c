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

bool preorder_build(Task *task, const uint32_t *parent, size_t count, Preorder *preorder) {
  *preorder = (Preorder){NEW_UNSET(task, uint32_t, count), NEW(task, uint32_t, count)};
  uint32_t *next_free = NEW_UNSET(task, uint32_t, count); // position for a node's next child
  if (task_tick(task, count)) {
    for (size_t node = count; node--;) {
      preorder->size[node]++;
      if (parent[node] != NONE) preorder->size[parent[node]] += preorder->size[node];
    }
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
