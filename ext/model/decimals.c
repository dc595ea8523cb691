#include "model/decimals.h"

#include <math.h>

#include "base/text.h"

unsigned decimals_choose(double *magnitude, unsigned current, int64_t digits, unsigned decimals) {
  *magnitude += fabs((double)digits) / (double)power_of_ten(decimals);
  unsigned chosen = decimals > current ? decimals : current;
  // One stays, so that values which had fractions still come out as reals.
  while (chosen > 1 && *magnitude * (double)power_of_ten(chosen) > 0x1p62) chosen--;
  return chosen;
}

bool decimals_convert(Task *task, int64_t *values, size_t count, unsigned from, unsigned to) {
  int64_t factor = power_of_ten(to > from ? to - from : from - to);
  for (size_t i = 0; from != to && i < count && task_tick(task, 1); i++) {
    if (to > from)
      task_multiply(task, &values[i], factor);
    else
      values[i] = values[i] / factor + values[i] % factor * 2 / factor;
  }
  return task_ok(task);
}
