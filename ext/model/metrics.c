#include "model/metrics.h"

#include <math.h>

#include "base/text.h"

static const struct {
  const char *name, *pprof_name, *unit;
} HEAP_METRICS[NOT_HEAP] = {
    [HEAP_SIZE] = {"size", "inuse_space", "bytes"},
    [HEAP_COUNT] = {"count", "inuse_objects", "count"},
    [HEAP_ALLOC_SIZE] = {"alloc_size", "alloc_space", "bytes"},
    [HEAP_ALLOC_COUNT] = {"alloc_count", "alloc_objects", "count"},
};

static Text name_of(const Profile *profile, uint32_t metric) {
  return profile_text(profile, profile->metrics.items[metric].name);
}

uint32_t metric_find(const Profile *profile, Text name) {
  for (uint32_t metric = 0; metric < profile->metrics.count; metric++)
    if (text_equals(name_of(profile, metric), name)) return metric;
  return NONE;
}

bool metric_name_is_count(Text name) {
  return text_equals(name, TEXT("samples")) || text_starts_with(name, TEXT("samples:"));
}

bool metric_is_count(const Profile *profile, uint32_t metric) {
  return metric_name_is_count(name_of(profile, metric));
}

uint32_t metric_count_of(const Profile *profile, uint32_t metric) {
  if (metric_is_count(profile, metric)) return metric;
  if (metric_heap_role(profile, metric) != NOT_HEAP) return NONE;
  const Series *series = &profile->series.items[profile->metrics.items[metric].series];
  uint32_t plain = NONE;
  for (uint32_t i = series->first_metric; i < series->first_metric + series->metric_count; i++) {
    if (!metric_is_count(profile, i)) continue;
    Text event = name_of(profile, i);
    if (text_equals(event, TEXT("samples"))) plain = i;
    text_split(&event, ':');
    if (event.size && text_equals(event, name_of(profile, metric))) return i;
  }
  return plain;
}

HeapRole metric_heap_role(const Profile *profile, uint32_t metric) {
  Text name = name_of(profile, metric);
  Text unit = profile_text(profile, profile->metrics.items[metric].unit);
  HeapRole role = HEAP_SIZE;
  for (; role < NOT_HEAP; role++)
    if (text_equals(unit, text_of(HEAP_METRICS[role].unit)) &&
        (text_equals(name, text_of(HEAP_METRICS[role].name)) ||
         text_equals(name, text_of(HEAP_METRICS[role].pprof_name))))
      break;
  return role;
}

const char *heap_role_name(HeapRole role) { return HEAP_METRICS[role].name; }

const char *heap_role_unit(HeapRole role) { return HEAP_METRICS[role].unit; }

void heap_values(int64_t size, int64_t count, int64_t values[NOT_HEAP]) {
  values[HEAP_SIZE] = size;
  values[HEAP_COUNT] = count;
  values[HEAP_ALLOC_SIZE] = size > 0 ? size : 0;
  values[HEAP_ALLOC_COUNT] = count > 0 ? count : 0;
}

// ---- Fractions.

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
