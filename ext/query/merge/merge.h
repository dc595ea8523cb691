// Adds up profiles, or single stacks, in memory for the distinct stacks and origins alone.
#pragma once

#include "query/merge/state.h"

// Makes `task` the one that the other functions work for.
bool merge_resume(Merge *merge, Task *task);
// The row to add values to, or NONE on failure.
uint32_t merge_row(Merge *merge, uint32_t callsite, uint32_t origin);
// Adds all of a profile, under a frame named `root` unless its data is NULL.
bool merge_profile(Merge *merge, const Profile *profile, Text root);
// The sum, which pprof_write turns into the same bytes for any order and grouping of the inputs.
// Nothing may be added afterwards. NULL on failure.
Profile *merge_finish(Merge *merge);
void merge_free(Merge *merge);
