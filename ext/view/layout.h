// Turns branches into nodes: which are shown, in what order, and where.
#pragma once

#include "view/branches.h"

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
