// A query's samples on the tree that its shape asks for: what views, tops and writers start from.
#pragma once

#include "query/calls/shaped_tree.h"

typedef struct {
  ShapedTree shaped;
  uint32_t metric;
  unsigned decimals;
  Numbers self;      // by node
  int64_t total;     // of `self`
  int64_t magnitude; // the sum of the absolute values: what percentages are of
  // By node, if asked for and the metric has a count; else the items are NULL.
  Numbers counts;
  unsigned count_decimals;
  int64_t total_count;
} WeightedTree;

typedef enum {
  WITHOUT_TOTALS, // `self` alone, which serves also where its total would overflow
  WITH_TOTALS,
  WITH_COUNTS, // and totals
} Weighing;

// Before any filter. The same rules as for ShapedTree hold.
bool weighted_tree_build(Task *task, IndexedProfile *indexed, const Selection *selection,
                         const Shape *shape, Weighing weighing, WeightedTree *weighted);
// The filtered view of `self`. Its frames are indices of weighted->shaped.functions.
bool weighted_tree_view(Task *task, const WeightedTree *weighted, const Filters *filters,
                        const ViewSpec *spec, View *view);
void weighted_tree_free(WeightedTree *weighted);
