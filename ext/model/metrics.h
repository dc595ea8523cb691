// What a metric's name says about it, and how its fractions are kept. Names alone decide, so that
// it all survives pprof.
#pragma once

#include "base/task.h"
#include "model/profile.h"

typedef enum { HEAP_SIZE, HEAP_COUNT, HEAP_ALLOC_SIZE, HEAP_ALLOC_COUNT, NOT_HEAP } HeapRole;

// The metric of this name, or NONE.
uint32_t metric_find(const Profile *profile, Text name);

// Whether it counts samples: `samples`, or `samples:EVENT`.
bool metric_name_is_count(Text name);
bool metric_is_count(const Profile *profile, uint32_t metric);
// The metric of the same series that counts this one's samples, or NONE.
uint32_t metric_count_of(const Profile *profile, uint32_t metric);

// Knows our names and pprof's (`inuse_space`, ...).
HeapRole metric_heap_role(const Profile *profile, uint32_t metric);
const char *heap_role_name(HeapRole role);
const char *heap_role_unit(HeapRole role);
// What an allocation (positive) or a free (negative) adds to each heap metric.
void heap_values(int64_t size, int64_t count, int64_t values[NOT_HEAP]);

// ---- Fractional weights are integers over a power of ten that all values of a metric share.

// The decimals that a metric needs once it has digits / 10^decimals too: all that its values have,
// as far as their sums then fit. *magnitude, the sum of their absolute values, starts at 0.
unsigned decimals_choose(double *magnitude, unsigned current, int64_t digits, unsigned decimals);

// Rounds half away from zero.
bool decimals_convert(Task *task, int64_t *values, size_t count, unsigned from, unsigned to);
