#include "model/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/sort.h"
#include "model/metrics.h"
#include "model/profile.h"

// The row with this key: `fresh` if the key is new, NONE on failure.
static uint32_t row_index_intern(Task *task, RowIndex *index, Text key, size_t fresh) {
  if (!task_ok(task) || !VECTOR_RESERVE(task, &index->rows, index->rows.count + 1)) return NONE;
  StringId id = pool_intern(task, &index->keys, key);
  if (!id) return NONE;
  if (id > index->rows.count) index->rows.items[index->rows.count++] = (uint32_t)fresh;
  return index->rows.items[id - 1];
}

static void row_index_free(RowIndex *index) {
  pool_free(&index->keys);
  VECTOR_FREE(&index->rows);
}

bool builder_start(Builder *builder, Task *task) {
  *builder = (Builder){.task = task, .profile = profile_new(task)};
  return builder->profile != NULL;
}

static bool check_summary(const Builder *builder) {
  if (!builder->summary) return true;
  bool has_samples = builder->profile->origins.count > 1; // also those that were dropped
  for (size_t i = 0; i < builder->summed.count; i++) {
    if (!builder->summed.items[i].had_times && !window_is_whole(builder->summary->window))
      return task_fail(builder->task, "ts_start and ts_end need timestamps, and there are none");
    has_samples = has_samples || builder->profile->series.items[i].count;
  }
  return !builder->summary->cpus || builder->saw_cpu || !has_samples ||
         task_fail(builder->task, "cpu needs samples that name their CPU, and there are none");
}

Profile *builder_finish(Builder *builder) {
  Profile *profile = builder->profile;
  if (!task_ok(builder->task)) return NULL;
  if (!profile->metrics.count) {
    builder_series(builder, SERIES_TIMED);
    builder_metric(builder, TEXT("samples"), TEXT("count"));
  }
  trie_seal(&profile->callsites);
  for (uint32_t i = 0; i < profile->series.count; i++) series_sort(builder->task, profile, i);
  if (!task_ok(builder->task) || !profile_check_stacks(builder->task, profile) ||
      !profile_check_names(builder->task, profile) || !check_summary(builder))
    return NULL;
  builder->profile = NULL;
  return profile;
}

void builder_free(Builder *builder) {
  profile_free(builder->profile);
  row_index_free(&builder->mappings);
  row_index_free(&builder->frames);
  row_index_free(&builder->processes);
  row_index_free(&builder->threads);
  row_index_free(&builder->origins);
  for (size_t i = 0; i < builder->summed.count; i++) int_map_free(&builder->summed.items[i].rows);
  memory_free(builder->summed.items);
  memory_free(builder->frame_key.items);
  *builder = (Builder){0};
}

uint32_t builder_mapping(Builder *builder, Mapping mapping) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (!mapping.name && !mapping.build_id && !mapping.start && !mapping.end) return 0;
  uint32_t row =
      row_index_intern(task, &builder->mappings, BYTES_OF(mapping), profile->mappings.count);
  return row != profile->mappings.count || VECTOR_PUSH(task, &profile->mappings, mapping) ? row
                                                                                          : NONE;
}

bool builder_symbolize(Builder *builder, uint32_t frame, const Symbol *symbols, size_t count) {
  Profile *profile = builder->profile;
  if (!task_ok(builder->task) ||
      !VECTOR_RESERVE(builder->task, &profile->symbols, profile->symbols.count + count))
    return false;
  profile->frames.items[frame].first_symbol = (uint32_t)profile->symbols.count;
  profile->frames.items[frame].symbol_count = (uint32_t)count;
  for (size_t i = 0; i < count; i++) profile->symbols.items[profile->symbols.count++] = symbols[i];
  return true;
}

uint32_t builder_frame(Builder *builder, StringId name, uint32_t mapping, uint64_t address,
                       const Symbol *symbols, size_t symbol_count) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (!VECTOR_RESERVE(task, &builder->frame_key, symbol_count + 1)) return NONE;
  // The key is the symbols, after one more that holds the frame's own fields.
  Symbol *key = builder->frame_key.items;
  key[0] = (Symbol){name, mapping, (int64_t)address};
  for (size_t i = 0; i < symbol_count; i++) key[i + 1] = symbols[i];
  Text bytes = {(const char *)key, (symbol_count + 1) * sizeof *key};
  uint32_t row = row_index_intern(task, &builder->frames, bytes, profile->frames.count);
  if (row != profile->frames.count) return row;
  Frame frame = {.name = name, .mapping = mapping, .address = address};
  return VECTOR_PUSH(task, &profile->frames, frame) &&
                 builder_symbolize(builder, row, key + 1, symbol_count)
             ? row
             : NONE;
}

uint32_t builder_named_frame(Builder *builder, Text name) {
  return builder_frame(builder, builder_string(builder, name), 0, 0, NULL, 0);
}

uint32_t builder_process(Builder *builder, int64_t pid, StringId name) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (pid == NO_NUMBER && !name) return 0;
  int64_t key[] = {pid, name};
  uint32_t row =
      row_index_intern(task, &builder->processes, BYTES_OF(key), profile->processes.count);
  Process process = {.pid = pid, .upid = NO_NUMBER, .name = name};
  return row != profile->processes.count || VECTOR_PUSH(task, &profile->processes, process) ? row
                                                                                            : NONE;
}

uint32_t builder_thread(Builder *builder, uint32_t process, int64_t tid, StringId name) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (!process && tid == NO_NUMBER && !name) return 0;
  Thread thread = {.tid = tid, .process = process, .name = name};
  uint32_t row =
      row_index_intern(task, &builder->threads, BYTES_OF(thread), profile->threads.count);
  return row != profile->threads.count || VECTOR_PUSH(task, &profile->threads, thread) ? row : NONE;
}

typedef struct {
  const Profile *profile;
  const Label *labels;
} LabelList;

static int compare_label_names(const void *context, uint32_t a, uint32_t b) {
  const LabelList *list = context;
  return text_compare(profile_text(list->profile, list->labels[a].name),
                      profile_text(list->profile, list->labels[b].name));
}

static bool sort_labels(Builder *builder, Label *labels, size_t count) {
  LabelList list = {builder->profile, labels};
  uint32_t *order = NEW_UNSET(builder->task, uint32_t, count);
  Label *sorted = NEW_UNSET(builder->task, Label, count);
  if (order && sorted) {
    for (uint32_t i = 0; i < count; i++) order[i] = i;
    sort_indices(builder->task, order, count, compare_label_names, &list);
    for (size_t i = 0; i < count; i++) sorted[i] = labels[order[i]];
    memcpy(labels, sorted, count * sizeof *labels);
  }
  memory_free(order);
  memory_free(sorted);
  return task_ok(builder->task);
}

StringId builder_labels(Builder *builder, Label *labels, size_t count) {
  if (!count || !task_ok(builder->task)) return NO_STRING;
  Text bytes = {(const char *)labels, count * sizeof *labels};
  StringId known = pool_find(&builder->profile->label_sets, bytes);
  if (known || (count > 1 && !sort_labels(builder, labels, count))) return known;
  return pool_intern(builder->task, &builder->profile->label_sets, bytes);
}

static bool summary_takes_cpu(const Summary *summary, int64_t cpu) {
  return !summary->cpus || numbers_contain(summary->cpus->items, summary->cpus->count, cpu);
}

uint32_t builder_origin(Builder *builder, uint32_t thread, int64_t cpu, StringId labels) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  builder->saw_cpu = builder->saw_cpu || cpu != NO_NUMBER;
  // In a summary, only an origin that is not selected keeps a CPU: builder_sample drops its rows.
  if (builder->summary) cpu = summary_takes_cpu(builder->summary, cpu) ? NO_NUMBER : 0;
  if (!thread && cpu == NO_NUMBER && !labels) return 0;
  Origin origin = {.cpu = cpu, .thread = thread, .labels = labels};
  uint32_t row =
      row_index_intern(task, &builder->origins, BYTES_OF(origin), profile->origins.count);
  return row != profile->origins.count || VECTOR_PUSH(task, &profile->origins, origin) ? row : NONE;
}

// ---- Series, metrics and samples.

uint32_t builder_series(Builder *builder, unsigned flags) {
  Profile *profile = builder->profile;
  bool timed = flags & SERIES_TIMED;
  Series series = {.first_metric = (uint32_t)profile->metrics.count,
                   .is_timed = timed && !builder->summary,
                   .is_summed = builder->summary,
                   .is_heap = flags & SERIES_HEAP};
  if (!task_ok(builder->task) ||
      !VECTOR_PUSH(builder->task, &builder->summed, (SummedSeries){.had_times = timed}) ||
      !VECTOR_PUSH(builder->task, &profile->series, series))
    return NONE;
  return (uint32_t)profile->series.count - 1;
}

// Users name a metric in SQL and JSON, so it must be text that survives both.
static StringId printable_string(Builder *builder, Text text) {
  if (!text.data) return NO_STRING;
  Buffer printable = {.task = builder->task};
  buffer_append_printable(&printable, text);
  StringId id = builder_string(builder, buffer_text(&printable));
  buffer_free(&printable);
  return id;
}

uint32_t builder_metric(Builder *builder, Text name, Text unit) {
  Profile *profile = builder->profile;
  if (profile->metrics.count == LIMIT_METRICS)
    task_fail(builder->task, "more metrics than the limit of %d", LIMIT_METRICS);
  Metric metric = {.name = printable_string(builder, name),
                   .unit = printable_string(builder, unit),
                   .series = (uint32_t)profile->series.count - 1};
  if (!task_ok(builder->task) || !VECTOR_PUSH(builder->task, &profile->metrics, metric))
    return NONE;
  profile->series.items[metric.series].metric_count++;
  return (uint32_t)profile->metrics.count - 1;
}

uint32_t builder_heap_series(Builder *builder, unsigned flags) {
  uint32_t series = builder_series(builder, flags | SERIES_HEAP);
  for (HeapRole role = HEAP_SIZE; role < NOT_HEAP; role++)
    builder_metric(builder, text_of(heap_role_name(role)), text_of(heap_role_unit(role)));
  return task_ok(builder->task) ? series : NONE;
}

static bool window_holds(Window window, int64_t ts, bool is_heap) {
  return (window.start == NO_NUMBER || (is_heap ? ts > window.start : ts >= window.start)) &&
         (window.end == NO_NUMBER || (is_heap ? ts <= window.end : ts < window.end));
}

static bool sum_sample(Builder *builder, uint32_t index, int64_t ts, uint32_t callsite,
                       uint32_t origin, const int64_t *values) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  const Series *series = &profile->series.items[index];
  if (profile->origins.items[origin].cpu != NO_NUMBER ||
      !window_holds(builder->summary->window, ts, series->is_heap))
    return true;
  uint32_t row = int_map_intern(task, &builder->summed.items[index].rows,
                                int_map_pair(callsite, origin), (uint32_t)series->count);
  if (row == NONE) return false;
  if (row == series->count) return series_append(task, profile, index, 0, callsite, origin, values);
  for (uint32_t i = 0; i < series->metric_count; i++) {
    Metric *metric = &profile->metrics.items[series->first_metric + i];
    if (!metric_materialize(task, profile, metric) ||
        !task_add(task, &metric->values[row], values[i]))
      return false;
  }
  return true;
}

bool builder_sample(Builder *builder, uint32_t series, int64_t ts, uint32_t callsite,
                    uint32_t origin, const int64_t *values) {
  if (callsite == NONE)
    callsite = builder_callsite(builder, NONE, builder_named_frame(builder, TEXT("[no stack]")));
  if (!task_tick(builder->task, 1)) return false;
  return builder->summary
             ? sum_sample(builder, series, ts, callsite, origin, values)
             : series_append(builder->task, builder->profile, series, ts, callsite, origin, values);
}

bool builder_align_decimals(Builder *builder, uint32_t index, int64_t *value, unsigned decimals) {
  Task *task = builder->task;
  if (!task_ok(task)) return false;
  Metric *metric = &builder->profile->metrics.items[index];
  unsigned before = metric->decimals;
  metric->decimals = decimals_choose(&metric->magnitude, before, *value, decimals);
  size_t rows = builder->profile->series.items[metric->series].count;
  return (metric->decimals == before ||
          (metric_materialize(task, builder->profile, metric) &&
           decimals_convert(task, metric->values, rows, before, metric->decimals))) &&
         decimals_convert(task, value, 1, decimals, metric->decimals);
}

// ---- Problems and metadata.

enum { REASON_BYTES = 512 };

static bool note(Builder *builder, int64_t line, bool is_fatal, const char *reason) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (is_fatal) {
    task_fail(task, "%s (an error because of the option strict)", reason);
    return line != NO_NUMBER && task_locate(task, "line %" PRId64, line);
  }
  if (!task_add(task, &profile->problem_count, 1)) return false;
  if (profile->problems.count == LIMIT_LISTED_PROBLEMS) return task_ok(task);
  Buffer printable = {.task = task};
  buffer_append_printable(&printable, text_of(reason));
  Problem problem = {line, builder_string(builder, buffer_text(&printable))};
  buffer_free(&printable);
  return task_ok(task) && VECTOR_PUSH(task, &profile->problems, problem);
}

bool builder_skipped(Builder *builder, int64_t line, const char *format, ...) {
  char reason[REASON_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return task_ok(builder->task) && note(builder, line, builder->strict, reason);
}

bool builder_problem(Builder *builder, int64_t line, const char *format, ...) {
  char reason[REASON_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return task_ok(builder->task) && note(builder, line, false, reason);
}

bool builder_metadata(Builder *builder, Text key, Text value) {
  Profile *profile = builder->profile;
  Label entry = {builder_string(builder, key), builder_string(builder, value)};
  if (!task_ok(builder->task)) return false;
  for (size_t i = 0; i < profile->metadata.count; i++) {
    if (profile->metadata.items[i].name != entry.name) continue;
    profile->metadata.items[i] = entry;
    return true;
  }
  if (profile->metadata.count == LIMIT_METADATA_KEYS)
    return builder_problem(builder, NO_NUMBER, "metadata '%.*s' is past the first %d keys",
                           TEXT_SHOWN(key), LIMIT_METADATA_KEYS);
  return VECTOR_PUSH(builder->task, &profile->metadata, entry);
}
