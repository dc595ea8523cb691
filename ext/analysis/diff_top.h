// A diff by function.
#pragma once

#include "analysis/diff.h"
#include "analysis/top.h"

typedef struct {
  const Diff *diff;
  FunctionTotals *totals[SIDE_COUNT]; // by function
  Indices order; // those with weight on a side: the largest change of self first
} DiffTop;

// Call diff_top_free whatever happens.
bool diff_top_build(Task *task, const Diff *diff, const Filters *filters, DiffTop *top);
void diff_top_free(DiffTop *top);

DiffValues diff_top_values(const DiffTop *top, uint32_t function);
// A pooled two-proportion test of the function's share of the samples: positive if it grew.
// False unless both sides have counts, and the function's lie between 0 and all of them.
bool diff_top_z_score(const DiffTop *top, uint32_t function, double *z_score);
