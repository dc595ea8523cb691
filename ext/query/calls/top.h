// Totals by function.
#pragma once

#include "query/calls/weighted_tree.h"

typedef struct {
  int64_t self, self_count;
  int64_t cumulative; // a sample counts once, however often its stack has the function
  // The same two as sums of absolute values, for order. Without weight, a function has no row.
  int64_t self_magnitude, cumulative_magnitude;
} FunctionTotals;

// By function of weighted->shaped, after the filters. The caller frees them.
FunctionTotals *top_totals(Task *task, const WeightedTree *weighted, const Filters *filters);
// The functions that have weight: largest self first, then largest cumulative, then by name.
bool top_order(Task *task, const Functions *functions, const FunctionTotals *totals,
               Indices *order);
