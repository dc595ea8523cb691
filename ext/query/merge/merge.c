#include "query/merge/merge.h"

#include "base/bounds.h"
#include "base/buffer.h"
#include "model/transform.h"
#include "query/merge/order.h"
#include "query/merge/stacks.h"

// Makes the builder forget CPUs.
static const Summary EVERYTHING = {.window = {NO_NUMBER, NO_NUMBER}};

bool merge_resume(Merge *merge, Task *task) {
  if (!merge->builder.profile && !builder_start(&merge->builder, task)) return false;
  merge->builder.task = task;
  merge->builder.summary = &EVERYTHING;
  return task_ok(task);
}

uint32_t merge_row(Merge *merge, uint32_t callsite, uint32_t origin) {
  Task *task = merge->builder.task;
  if (!task_ok(task)) return NONE;
  uint32_t fresh = (uint32_t)merge->rows.count;
  uint32_t row = int_map_intern(task, &merge->row_index, int_map_pair(callsite, origin), fresh);
  return row != fresh || VECTOR_PUSH(task, &merge->rows, (MergedRow){callsite, origin}) ? row
                                                                                        : NONE;
}

// ---- Adding a profile.

static bool add_duration(Builder *builder, Label *entry, Text theirs) {
  int64_t sum = 0, term = 0;
  if (!text_to_integer(profile_text(builder->profile, entry->value), &sum) ||
      !text_to_integer(theirs, &term) || __builtin_add_overflow(sum, term, &sum))
    return false;
  Buffer text = {.task = builder->task};
  buffer_append_integer(&text, sum);
  entry->value = builder_string(builder, buffer_text(&text));
  buffer_free(&text);
  return true;
}

// Keeps what is true of every input.
static void narrow_metadata(Builder *builder, const Profile *from) {
  Profile *profile = builder->profile;
  size_t kept = 0;
  for (size_t i = 0; i < profile->metadata.count; i++) {
    Label entry = profile->metadata.items[i];
    Text key = profile_text(profile, entry.name), theirs = profile_metadata(from, key);
    if (theirs.data && (text_equals(key, TEXT("duration_nanos"))
                            ? add_duration(builder, &entry, theirs)
                            : text_equals(theirs, profile_text(profile, entry.value))))
      profile->metadata.items[kept++] = entry;
  }
  profile->metadata.count = kept;
}

static bool match_metrics(Merge *merge, const Profile *from, uint32_t *indices) {
  Task *task = merge->builder.task;
  InputMetric *inputs = NEW_UNSET(task, InputMetric, from->metrics.count);
  if (!inputs) return false;
  for (size_t i = 0; i < from->metrics.count; i++) {
    const Metric *metric = &from->metrics.items[i];
    inputs[i] = (InputMetric){profile_text(from, metric->name), profile_text(from, metric->unit),
                              metric->series, i == from->default_metric};
  }
  merged_metrics_match(task, &merge->metrics, inputs, from->metrics.count, indices);
  memory_free(inputs);
  return task_ok(task);
}

static void add_series(Merge *merge, Copier *copier, const Series *series,
                       const uint32_t *indices) {
  Task *task = merge->builder.task;
  for (size_t sample = 0; sample < series->count && task_tick(task, 1); sample++) {
    uint32_t callsite = copier_callsite(copier, series->callsite[sample]);
    uint32_t row = merge_row(merge, callsite, copier_origin(copier, series->origin[sample]));
    for (uint32_t i = series->first_metric; i < series->first_metric + series->metric_count; i++) {
      const Metric *metric = &copier->from->metrics.items[i];
      merged_metric_add(task, &merge->metrics.list.items[indices[i]], row,
                        metric_value(metric, sample), metric->decimals);
    }
  }
}

static void add_samples(Merge *merge, Copier *copier, Text root) {
  Builder *builder = &merge->builder;
  const Profile *from = copier->from;
  uint32_t indices[LIMIT_METRICS];
  if (!match_metrics(merge, from, indices)) return;
  if (root.data) copier->root = builder_callsite(builder, NONE, builder_named_frame(builder, root));
  for (size_t i = 0; i < from->frames.count && task_tick(builder->task, 1); i++)
    copier->frames[i] = frame_copy_portable(builder, from, &from->frames.items[i]);
  for (size_t i = 0; i < from->series.count && task_ok(builder->task); i++)
    add_series(merge, copier, &from->series.items[i], indices);
}

bool merge_profile(Merge *merge, const Profile *from, Text root) {
  Builder *builder = &merge->builder;
  Task *task = builder->task;
  Profile *sum = builder->profile;
  bool is_empty = !profile_has_samples(from);
  // An input without samples has a say in the metrics and metadata only if all are like it.
  if (!is_empty && !merge->rows.count) {
    merged_metrics_free(&merge->metrics);
    sum->metadata.count = 0;
  }
  Copier copier;
  if (copier_start(&copier, builder, from)) {
    if (merge->metrics.list.count) {
      task_add(task, &sum->lost_samples, from->lost_samples);
      task_add(task, &sum->problem_count, from->problem_count);
    } else {
      copier_notes(&copier);
    }
    if (!is_empty || !merge->rows.count) {
      if (merge->metrics.list.count) narrow_metadata(builder, from);
      add_samples(merge, &copier, root);
    }
  }
  copier_free(&copier);
  return task_ok(task);
}

// ---- The result.

// `indices` are those of the builder's metrics. Among several series, a row of zeros is in none.
static void emit_series(Merge *merge, uint32_t index, const uint32_t *indices,
                        const uint32_t *order) {
  Builder *builder = &merge->builder;
  const Series *series = &builder->profile->series.items[index];
  int64_t values[LIMIT_METRICS];
  for (size_t i = 0; i < merge->rows.count && task_tick(builder->task, series->metric_count); i++) {
    uint32_t row = order[i];
    bool belongs = builder->profile->series.count == 1;
    for (uint32_t column = 0; column < series->metric_count; column++) {
      const Numbers *sums = &merge->metrics.list.items[indices[series->first_metric + column]].sums;
      values[column] = row < sums->count ? sums->items[row] : 0;
      belongs = belongs || values[column];
    }
    MergedRow place = merge->rows.items[row];
    if (belongs) builder_sample(builder, index, 0, place.callsite, place.origin, values);
  }
}

Profile *merge_finish(Merge *merge) {
  Builder *builder = &merge->builder;
  builder->summary = NULL; // the rows are distinct already
  int_map_free(&merge->row_index);
  uint32_t *order = merge_put_in_order(merge);
  uint32_t *indices = merged_metrics_declare(&merge->metrics, builder);
  for (uint32_t i = 0; i < builder->profile->series.count && task_ok(builder->task); i++)
    emit_series(merge, i, indices, order);
  memory_free(order);
  memory_free(indices);
  Profile *profile = builder_finish(builder);
  merge_free(merge);
  return profile;
}

void merge_free(Merge *merge) {
  builder_free(&merge->builder);
  merged_metrics_free(&merge->metrics);
  VECTOR_FREE(&merge->rows);
  int_map_free(&merge->row_index);
}
