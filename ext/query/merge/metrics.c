#include "query/merge/metrics.h"

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/sort.h"
#include "model/metrics.h"

// ---- Matching.

// "NAME (UNIT)" gives NAME.
static Text name_without_unit(Text name, Text unit) {
  if (name.size <= unit.size + 3) return name;
  size_t end = name.size - unit.size - 3;
  Text tail = text_from(name, end);
  bool has_unit = text_starts_with(tail, TEXT(" (")) && text_ends_with(tail, TEXT(")")) &&
                  text_starts_with(text_from(tail, 2), unit);
  return has_unit ? text_head(name, end) : name;
}

static uint32_t find_or_add(Task *task, MergedMetrics *metrics, InputMetric input) {
  Text unit = input.unit.size ? input.unit : TEXT("count");
  Text name = name_without_unit(input.name, unit);
  StringId name_id = pool_intern(task, &metrics->names, name);
  StringId unit_id = pool_intern(task, &metrics->names, unit);
  uint32_t fresh = (uint32_t)metrics->list.count;
  uint32_t index =
      int_map_intern(task, &metrics->by_name_and_unit, int_map_pair(name_id, unit_id), fresh);
  if (index == LIMIT_METRICS) task_fail(task, "more metrics than the limit of %d", LIMIT_METRICS);
  MergedMetric added = {.name = pool_text(&metrics->names, name_id),
                        .unit = pool_text(&metrics->names, unit_id),
                        .series = NONE};
  if (!task_ok(task) || (index == fresh && !VECTOR_PUSH(task, &metrics->list, added))) return NONE;
  metrics->list.items[index].shows_unit |= name.size != input.name.size;
  metrics->list.items[index].was_default |= input.is_default;
  return index;
}

bool merged_metrics_match(Task *task, MergedMetrics *metrics, const InputMetric *inputs,
                          size_t count, uint32_t *indices) {
  uint32_t *input_series = memory_nones(task, metrics->list.count + count);
  for (size_t i = 0; i < count && task_ok(task); i++) {
    indices[i] = find_or_add(task, metrics, inputs[i]);
    if (indices[i] == NONE) break;
    if (input_series[indices[i]] != NONE)
      task_fail(task, "one input has the metric '%.*s' twice", TEXT_SHOWN(inputs[i].name));
    input_series[indices[i]] = inputs[i].series;
  }
  IntMap first_of_series = {0};
  for (uint32_t i = 0; i < metrics->list.count && task_tick(task, 1); i++) {
    uint32_t *series = &metrics->list.items[i].series;
    *series = int_map_intern(task, &first_of_series, int_map_pair(*series, input_series[i]), i);
  }
  int_map_free(&first_of_series);
  memory_free(input_series);
  return task_ok(task);
}

// ---- The result.

// Of one name, a plain count comes first.
static int compare_units(Text a, Text b) {
  int order = text_equals(b, TEXT("count")) - text_equals(a, TEXT("count"));
  return order ? order : text_compare(a, b);
}

// The first in this order is the default.
static int compare_metrics(const void *context, uint32_t a, uint32_t b) {
  const MergedMetric *left = (const MergedMetric *)context + a;
  const MergedMetric *right = (const MergedMetric *)context + b;
  int order = right->was_default - left->was_default;
  if (!order) order = metric_name_is_count(left->name) - metric_name_is_count(right->name);
  if (!order) order = text_compare(left->name, right->name);
  return order ? order : compare_units(left->unit, right->unit);
}

static bool needs_unit(const MergedMetrics *metrics, const MergedMetric *metric) {
  for (size_t i = 0; i < metrics->list.count; i++) {
    const MergedMetric *other = &metrics->list.items[i];
    if (text_equals(other->name, metric->name) && compare_units(other->unit, metric->unit) < 0)
      return true;
  }
  return metric->shows_unit;
}

static void declare(const MergedMetrics *metrics, const MergedMetric *metric, Builder *builder) {
  Buffer name = {.task = builder->task};
  buffer_append(&name, metric->name);
  if (needs_unit(metrics, metric)) buffer_printf(&name, " (%s)", metric->unit.data);
  builder_metric(builder, buffer_text(&name), metric->unit);
  buffer_free(&name);
}

// The default, then the others by name: which others were defaults is not known to a later merge.
static void sort_metrics(Task *task, MergedMetrics *metrics, uint32_t *order) {
  MergedMetric *list = metrics->list.items;
  size_t count = metrics->list.count;
  for (uint32_t i = 0; i < count; i++) order[i] = i;
  sort_indices(task, order, count, compare_metrics, list);
  for (size_t i = 1; i < count; i++) list[order[i]].was_default = false;
  sort_indices(task, order, count, compare_metrics, list);
}

uint32_t *merged_metrics_declare(MergedMetrics *metrics, Builder *builder) {
  Task *task = builder->task;
  const MergedMetric *list = metrics->list.items;
  size_t count = metrics->list.count, declared = 0;
  uint32_t *order = NEW(task, uint32_t, count), *indices = NEW(task, uint32_t, count);
  bool *has_series = NEW(task, bool, count);
  if (task_ok(task)) sort_metrics(task, metrics, order);
  for (size_t first = 0; first < count && task_tick(task, count); first++) {
    uint32_t series = list[order[first]].series;
    if (has_series[series]) continue;
    has_series[series] = true;
    builder_series(builder, SERIES_UNTIMED);
    for (size_t i = first; i < count; i++) {
      if (list[order[i]].series != series) continue;
      indices[declared++] = order[i];
      declare(metrics, &list[order[i]], builder);
    }
  }
  memory_free(order);
  memory_free(has_series);
  return indices;
}

void merged_metrics_free(MergedMetrics *metrics) {
  memory_free(metrics->list.items);
  pool_free(&metrics->names);
  int_map_free(&metrics->by_name_and_unit);
  *metrics = (MergedMetrics){0};
}
