// Passes over the selected samples.
#pragma once

#include "query/calls/call_tree.h"
#include "query/calls/select.h"

// For each leaf the metric's sum, or for NONE the number of rows. The caller frees it.
int64_t *tally_leaves(Task *task, const Profile *profile, Leaves *leaves, const Selected *selected,
                      uint32_t metric);
// For each leaf, its last selected row or NONE. The caller frees it.
uint32_t *tally_last_rows(Task *task, const Profile *profile, const Leaves *leaves,
                          const Selected *selected);
// The metric's sum; for NONE, the number of rows.
bool tally_total(Task *task, const Profile *profile, const Selected *selected, uint32_t metric,
                 int64_t *total);

// Adds each node's value to its ancestors', in a forest whose parents come first.
bool tally_ancestors(Task *task, const uint32_t *parent, size_t count, int64_t *values);
// *sum += |term|, or an overflow error.
bool tally_magnitude(Task *task, int64_t *sum, int64_t term);
