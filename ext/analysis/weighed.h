// A query's samples on the tree that its shape asks for: what views, tops and writers start from.
#pragma once

#include "analysis/shaped.h"

typedef struct {
  Shaped shaped;
  uint32_t metric;
  unsigned decimals;
  Numbers self;      // by node
  int64_t total;     // of `self`
  int64_t magnitude; // the sum of the absolute values: what percentages are of
  // By node, if asked for and the metric has a count; else the items are NULL.
  Numbers counts;
  unsigned count_decimals;
  int64_t total_count;
} Weighed;

// Before any filter. The same rules as for Shaped hold.
bool weigh_profile(Task *task, IndexedProfile *indexed, const Selection *selection,
                   const Shape *shape, bool with_counts, Weighed *weighed);
// The filtered view of `self`. Its frames are indices of weighed->shaped.functions.
bool weighed_view(Task *task, const Weighed *weighed, const Filters *filters, const ViewSpec *spec,
                  View *view);
void weighed_free(Weighed *weighed);
