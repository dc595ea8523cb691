// The one tree merger: a forest in which a node is identified by its parent and a key.
// Nodes are numbered as they are created, so parents come first. A zeroed trie is empty.
#pragma once

#include "base/int_map.h"
#include "base/memory.h"

typedef struct {
  size_t count, capacity;
  uint32_t *parent; // NONE for a root
  uint32_t *key;
  // Most nodes of a call tree have one child, so only roots and later children are hashed.
  uint32_t *first_child;
  IntMap other_children;
} Trie;

// Makes room for `total` nodes in all.
bool trie_reserve(Task *task, Trie *trie, size_t total);

// Adds a node without looking for an equal one, or indexing it. NONE on failure.
static inline uint32_t trie_append(Task *task, Trie *trie, uint32_t parent, uint32_t key) {
  if (trie->count == trie->capacity && !trie_reserve(task, trie, trie->count + 1)) return NONE;
  trie->parent[trie->count] = parent;
  trie->key[trie->count] = key;
  trie->first_child[trie->count] = NONE;
  return (uint32_t)trie->count++;
}

// The node with this key under `parent` (NONE for a root), created if absent. NONE on failure.
static inline uint32_t trie_child(Task *task, Trie *trie, uint32_t parent, uint32_t key) {
  if (parent != NONE) {
    uint32_t first = trie->first_child[parent];
    if (first == NONE) {
      first = trie_append(task, trie, parent, key);
      return trie->first_child[parent] = first;
    }
    if (trie->key[first] == key) return first;
  }
  if (trie->count == trie->capacity && !trie_reserve(task, trie, trie->count + 1)) return NONE;
  uint32_t fresh = (uint32_t)trie->count;
  uint32_t node = int_map_intern(task, &trie->other_children, int_map_pair(parent, key), fresh);
  return node == fresh ? trie_append(task, trie, parent, key) : node;
}

// Calls trie_child with each key in turn, going down from `parent`, and lists the nodes.
bool trie_add_below(Task *task, Trie *trie, uint32_t parent, const uint32_t *keys, size_t count,
                    uint32_t *nodes);

// The keys from index `next` up to `end`, going down from `node` (NONE for the roots).
typedef struct {
  uint32_t node, next, end;
} TriePath;

enum { TRIE_PATH_BATCH = 64 };

// Moves each of at most that many paths on for as long as its nodes exist, and notes those by key
// in `nodes`, which may be NULL. The paths take turns, so that their waits for memory overlap.
void trie_follow_paths(const Trie *trie, const uint32_t *keys, TriePath *paths, size_t count,
                       uint32_t *nodes);

// Calls trie_child along each of several paths from the root, in turn, but waits less for memory.
// Path i has the keys before ends[i] that follow path i - 1. leaves[i] is NONE for an empty one.
bool trie_add_paths(Task *task, Trie *trie, const uint32_t *keys, const uint32_t *ends,
                    size_t count, uint32_t *leaves);

// Adds the nodes of `from` that are wanted, whose parents must be so too, in their order and under
// `root` (NONE for none). `keys` translates their keys, and `copies`, NONE at first, is told what
// each became.
bool trie_graft(Task *task, Trie *trie, uint32_t root, const Trie *from, const bool *is_wanted,
                const uint32_t *keys, uint32_t *copies);

// Replaces *path with the nodes from the root down to `node`; none for NONE.
bool trie_path(Task *task, const Trie *trie, uint32_t node, Indices *path);

// Frees what only adding nodes needs. No node may be added afterwards.
void trie_seal(Trie *trie);
void trie_free(Trie *trie);

// ---- The way down in a forest of parents.

typedef struct {
  uint32_t first_root;
  uint32_t *first, *next_sibling; // by node; NONE ends a list. Siblings keep their order
} Children;

// Lists the nodes that are wanted, or for NULL all. Call children_free whatever happens.
bool children_link(Task *task, const uint32_t *parent, size_t count, const bool *is_wanted,
                   Children *children);
void children_free(Children *children);

// ---- A depth-first order of a forest whose parents come first, found without recursion.

typedef struct {
  uint32_t *node; // by position
  uint32_t *size; // by node: its subtree takes this many positions, from its own on
} Preorder;

// By node, itself included. The caller frees them.
uint32_t *subtree_sizes(Task *task, const uint32_t *parent, size_t count);

// Call preorder_free whatever happens.
bool preorder_build(Task *task, const uint32_t *parent, size_t count, Preorder *preorder);
void preorder_free(Preorder *preorder);
