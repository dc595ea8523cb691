#include "analysis/recursion.h"

#include "analysis/preorder.h"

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

bool recursion_collapse(Task *task, const Trie *tree, size_t key_count, Recursion recursion,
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
