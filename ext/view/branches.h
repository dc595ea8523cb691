// The two middle steps of a view. branches.c merges rows into branches, which have no values or
// order yet. layout.c turns branches into nodes: which are shown, in what order, and where.
#pragma once

#include "base/trie.h"
#include "view/filter.h"

// Branches in order of creation, the downward ones first. A downward branch is one node, keyed by
// its frame. An upward branch is a chain of nodes that neither forks nor sees a path end, keyed by
// the row of its first node: so there are few branches even where the nodes are too many to make.
typedef struct {
  Trie tree;
  bool is_borrowed; // the branches are the forest's own columns, and are only read
  size_t downward_count;
  Indices upward_lengths;
  uint32_t *caller; // by row: its nearest kept ancestor. NULL without an upward half
  // By row: the branch that its values go to, or NONE. NULL for a half that the view lacks.
  // Both are NULL if each row's values go to the branch with the row's own index.
  uint32_t *downward, *upward;
} Branches;

typedef struct {
  const Forest *forest;
  const Filtered *filtered;
  bool hides_frames;
  const bool *pivots; // by frame: whether the view's pattern matches; NULL without a pattern
  Amounts presence;   // by row: zero if all its values are
} BranchSource;

// Where no two rows can merge, each row is a branch, and the forest's columns serve uncopied.
void branches_borrow_rows(const Forest *forest, Branches *branches);
bool branches_merge_downward(Task *task, const BranchSource *source, Branches *branches);
bool branches_merge_upward(Task *task, const BranchSource *source, Branches *branches);
void branches_free(Branches *branches);

// ---- Layout.

typedef struct {
  const Forest *forest;
  const Branches *branches;
  Amounts width, presence; // by branch; one whose presence is zero is dropped
  double least_width;
  int64_t max_depth; // 0 for no limit
} LayoutSource;

// Fills the view's count, parent, frame, depth, x_start and pruned. Gives the branch of each node,
// for the caller to free, or NULL on failure.
uint32_t *layout_nodes(Task *task, const LayoutSource *source, View *view);
