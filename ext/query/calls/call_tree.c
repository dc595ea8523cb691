#include "query/calls/call_tree.h"

#include "base/parallel.h"
#include "base/trie.h"

// ---- Collapsing recursion.

static bool collapse_direct(Task *task, const Trie *tree, Trie *collapsed, uint32_t *target) {
  for (size_t node = 0; node < tree->count && task_tick(task, 1); node++) {
    uint32_t parent = tree->parent[node] == NONE ? NONE : target[tree->parent[node]];
    bool calls_itself = parent != NONE && collapsed->key[parent] == tree->key[node];
    target[node] = calls_itself ? parent : trie_child(task, collapsed, parent, tree->key[node]);
  }
  return task_ok(task);
}

// How to put the walk's state back when a node's subtree ends.
typedef struct {
  uint32_t subtree_end, key, depth_of_key, length, displaced;
} Undo;

// The collapsed stack of the node being visited, and where on it each key last stood.
typedef struct {
  uint32_t *stack, length;
  uint32_t *depth_of_key;
  VECTOR(Undo) undo;
} Walk;

static void leave_subtrees(Walk *walk, uint32_t position) {
  while (walk->undo.count && walk->undo.items[walk->undo.count - 1].subtree_end <= position) {
    Undo undo = walk->undo.items[--walk->undo.count];
    walk->depth_of_key[undo.key] = undo.depth_of_key;
    walk->length = undo.length;
    walk->stack[undo.length] = undo.displaced;
  }
}

static uint32_t enter(Task *task, Walk *walk, Trie *collapsed, uint32_t key, uint32_t subtree_end) {
  uint32_t depth = walk->depth_of_key[key], length = walk->length;
  if (!VECTOR_PUSH(task, &walk->undo, (Undo){subtree_end, key, depth, length, walk->stack[length]}))
    return NONE;
  if (depth >= length || collapsed->key[walk->stack[depth]] != key) {
    depth = walk->depth_of_key[key] = length;
    walk->stack[depth] = trie_child(task, collapsed, depth ? walk->stack[depth - 1] : NONE, key);
  }
  walk->length = depth + 1;
  return walk->stack[depth];
}

// Fills `collapsed`, and says in `target` which of its nodes each node of `tree` became. A call
// back into a function returns to that function's frame: under COLLAPSE_ALL, a;b;a;c is a;c.
static bool recursion_collapse(Task *task, const Trie *tree, size_t key_count, Recursion recursion,
                               Trie *collapsed, uint32_t *target) {
  if (recursion == COLLAPSE_DIRECT) return collapse_direct(task, tree, collapsed, target);
  Preorder preorder;
  preorder_build(task, tree->parent, tree->count, &preorder);
  Walk walk = {.stack = memory_nones(task, key_count + 1),
               .depth_of_key = memory_nones(task, key_count)};
  for (uint32_t position = 0; position < tree->count && task_tick(task, 1); position++) {
    uint32_t node = preorder.node[position];
    leave_subtrees(&walk, position);
    target[node] = enter(task, &walk, collapsed, tree->key[node], position + preorder.size[node]);
  }
  memory_free(walk.stack);
  memory_free(walk.depth_of_key);
  memory_free(walk.undo.items);
  preorder_free(&preorder);
  return task_ok(task);
}

// ---- Merging callsites by function.

typedef struct {
  uint32_t first, count; // in Merger.keys; none until the frame is met
} KeyRun;

typedef struct {
  FunctionNamer namer;
  KeyRun *run_of_frame;
  Indices keys;
} Merger;

static bool name_frame(Merger *merger, const Frame *frame, KeyRun *run) {
  *run = (KeyRun){(uint32_t)merger->keys.count, frame_function_count(frame)};
  for (uint32_t i = 0; i < run->count; i++) {
    uint32_t function = namer_function(&merger->namer, frame, i);
    if (function == NONE || !VECTOR_PUSH(merger->namer.task, &merger->keys, function)) return false;
  }
  return true;
}

static bool note_creation(Task *task, CallTree *tree, uint32_t parent, const Frame *frame,
                          uint32_t index) {
  uint32_t depth = parent == NONE ? 0 : tree->depths.items[parent] + 1;
  return VECTOR_PUSH(task, &tree->depths, depth) &&
         VECTOR_PUSH(task, &tree->symbols,
                     frame->symbol_count ? frame->first_symbol + index : NONE);
}

static bool merge_callsites(Task *task, const Profile *profile, Merger *merger, CallTree *tree) {
  const Trie *callsites = &profile->callsites;
  bool notes_creation = !merger->namer.shape;
  for (size_t callsite = 0; callsite < callsites->count; callsite++) {
    const Frame *frame = &profile->frames.items[callsites->key[callsite]];
    KeyRun *run = &merger->run_of_frame[callsites->key[callsite]];
    if ((!run->count && !name_frame(merger, frame, run)) || !task_tick(task, run->count))
      return false;
    uint32_t node = callsites->parent[callsite];
    if (node != NONE) node = tree->node_of_callsite[node];
    for (uint32_t i = 0; i < run->count; i++) {
      uint32_t parent = node;
      node = trie_child(task, &tree->nodes, parent, merger->keys.items[run->first + i]);
      if (node == NONE || (notes_creation && node == tree->depths.count &&
                           !note_creation(task, tree, parent, frame, i)))
        return false;
    }
    tree->node_of_callsite[callsite] = node;
  }
  return true;
}

static void collapse(Task *task, CallTree *tree, size_t callsite_count, Recursion recursion) {
  Trie collapsed = {0};
  uint32_t *target = NEW_UNSET(task, uint32_t, tree->nodes.count);
  if (target &&
      recursion_collapse(task, &tree->nodes, tree->functions.count, recursion, &collapsed, target))
    for (size_t i = 0; i < callsite_count; i++)
      tree->node_of_callsite[i] = target[tree->node_of_callsite[i]];
  memory_free(target);
  trie_free(&tree->nodes);
  tree->nodes = collapsed;
}

CallTree *call_tree_new(Task *task, const Profile *profile, const Shape *shape) {
  CallTree *tree = NEW(task, CallTree, 1);
  if (!tree) return NULL;
  tree->node_of_callsite = NEW_UNSET(task, uint32_t, profile->callsites.count);
  tree->callsite_count = profile->callsites.count;
  tree->slot_count = profile->series.count + 1;
  Merger merger = {.run_of_frame = NEW(task, KeyRun, profile->frames.count)};
  trie_reserve(task, &tree->nodes, profile->callsites.count); // spares copying it as it grows
  if (namer_start(&merger.namer, task, profile, shape, &tree->functions, &tree->names) &&
      merge_callsites(task, profile, &merger, tree) && shape && shape->recursion)
    collapse(task, tree, profile->callsites.count, shape->recursion);
  trie_seal(&tree->nodes);
  namer_free(&merger.namer);
  memory_free(merger.run_of_frame);
  memory_free(merger.keys.items);
  if (task_ok(task)) return tree;
  call_tree_free(tree);
  return NULL;
}

static void leaves_free(Leaves *leaves) {
  for (size_t i = 0; i < leaves->blocks.count; i++) {
    memory_free(leaves->blocks.items[i].sums_before);
    memory_free(leaves->blocks.items[i].has_origin);
  }
  memory_free(leaves->blocks.items);
  memory_free(leaves->leaf_of_row);
  memory_free(leaves->node_of_leaf.items);
  *leaves = (Leaves){0};
}

void call_tree_free(CallTree *tree) {
  if (!tree) return;
  for (size_t i = 0; tree->leaves && i < tree->slot_count; i++) leaves_free(&tree->leaves[i]);
  pool_free(&tree->names);
  trie_free(&tree->nodes);
  memory_free(tree->functions.items);
  memory_free(tree->node_of_callsite);
  memory_free(tree->depths.items);
  memory_free(tree->symbols.items);
  memory_free(tree->leaves);
  memory_free(tree);
}

// ---- Leaves.

enum { THREAD_WORTHY_ROWS = 200000 };

typedef struct {
  const Series *series;
  uint32_t *leaf_of_callsite, *leaf_of_row;
  unsigned parts;
} Numbering;

static void number_rows(Task *task, void *shared, unsigned part) {
  const Numbering *numbering = shared;
  size_t count = numbering->series->count, end = count * (part + 1) / numbering->parts;
  for (size_t row = count * part / numbering->parts; row < end; row++)
    numbering->leaf_of_row[row] = numbering->leaf_of_callsite[numbering->series->callsite[row]];
  task_poll(task);
}

static bool number_leaves(Task *task, const CallTree *tree, const Series *series, Leaves *leaves) {
  size_t callsite_count = tree->callsite_count;
  leaves->leaf_of_row = NEW_UNSET(task, uint32_t, series->count);
  uint64_t *is_sampled = NEW(task, uint64_t, callsite_count / 64 + 1); // bits stay in the cache
  uint32_t *leaf_of_node = memory_nones(task, tree->nodes.count);
  Numbering numbering = {series, NEW_UNSET(task, uint32_t, callsite_count), leaves->leaf_of_row,
                         parallel_parts(task, series->count, THREAD_WORTHY_ROWS)};
  if (task_ok(task))
    for (size_t row = 0; row < series->count; row++)
      is_sampled[series->callsite[row] / 64] |= (uint64_t)1 << series->callsite[row] % 64;
  for (size_t callsite = 0; callsite < callsite_count && task_ok(task); callsite++) {
    if (!(is_sampled[callsite / 64] >> callsite % 64 & 1)) continue;
    uint32_t node = tree->node_of_callsite[callsite];
    if (leaf_of_node[node] == NONE) {
      leaf_of_node[node] = (uint32_t)leaves->node_of_leaf.count;
      (void)VECTOR_PUSH(task, &leaves->node_of_leaf, node);
    }
    numbering.leaf_of_callsite[callsite] = leaf_of_node[node];
  }
  if (task_ok(task)) parallel_run(task, numbering.parts, number_rows, &numbering);
  memory_free(is_sampled);
  memory_free(leaf_of_node);
  memory_free(numbering.leaf_of_callsite);
  if (!task_ok(task)) leaves_free(leaves);
  return task_ok(task);
}

Leaves *call_tree_leaves(Task *task, CallTree *tree, const Series *series, uint32_t slot) {
  // Made at its full size, as other queries may hold pointers into it.
  if (!tree->leaves) tree->leaves = NEW(task, Leaves, tree->slot_count);
  if (!tree->leaves) return NULL;
  Leaves *leaves = &tree->leaves[slot];
  return leaves->leaf_of_row || number_leaves(task, tree, series, leaves) ? leaves : NULL;
}

CallTree *indexed_stored_names(Task *task, IndexedProfile *indexed) {
  if (!indexed->stored_names) indexed->stored_names = call_tree_new(task, indexed->profile, NULL);
  return indexed->stored_names;
}

CallTree *indexed_shown_names(Task *task, IndexedProfile *indexed) {
  if (!indexed->shown_names)
    indexed->shown_names = call_tree_new(task, indexed->profile, &(Shape){0});
  return indexed->shown_names;
}

void indexed_free(IndexedProfile *indexed) {
  call_tree_free(indexed->stored_names);
  call_tree_free(indexed->shown_names);
  profile_free(indexed->allocations);
  profile_free(indexed->profile);
  *indexed = (IndexedProfile){0};
}
