// Fractional weights are integers over a power of ten that all values of a metric share.
#pragma once

#include "base/task.h"

// The decimals that a metric needs once it has digits / 10^decimals too: all that its values have,
// as far as their sums then fit. *magnitude, the sum of their absolute values, starts at 0.
unsigned decimals_choose(double *magnitude, unsigned current, int64_t digits, unsigned decimals);

// Rounds half away from zero.
bool decimals_convert(Task *task, int64_t *values, size_t count, unsigned from, unsigned to);
