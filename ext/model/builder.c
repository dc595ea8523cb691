#include "model/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/bounds.h"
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

static bool check_reduction(const Builder *builder) {
  const Reduction *reduction = builder->reduction;
  if (!reduction) return true;
  bool has_samples = builder->profile->origins.count > 1; // also those that were left out
  for (size_t i = 0; i < builder->reduced.count; i++) {
    if (!builder->reduced.items[i].had_times && !window_is_whole(reduction->window))
      return task_fail(builder->task, "ts_start and ts_end need timestamps, and there are none");
    has_samples = has_samples || builder->profile->series.items[i].count;
  }
  return !reduction->cpus || builder->saw_cpu || !has_samples ||
         task_fail(builder->task, "cpu needs samples that name their CPU, and there are none");
}

static void free_reduced(Builder *builder) {
  for (size_t i = 0; i < builder->reduced.count; i++) {
    memory_free(builder->reduced.items[i].by_callsite.items);
    int_map_free(&builder->reduced.items[i].others);
  }
  VECTOR_FREE(&builder->reduced);
}

static bool sort_and_check(Builder *builder) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  for (uint32_t i = 0; i < profile->series.count; i++) series_sort(task, profile, i);
  return task_ok(task) && profile_check_stacks(task, profile) &&
         profile_check_names(task, profile) && check_reduction(builder);
}

Profile *builder_finish(Builder *builder) {
  Profile *profile = builder->profile;
  if (!task_ok(builder->task)) return NULL;
  if (!profile->metrics.count) {
    builder_series(builder, SERIES_TIMED);
    builder_metric(builder, TEXT("samples"), TEXT("count"));
  }
  trie_seal(&profile->callsites);
  profile_forget_empty_names(profile);
  if (!builder->is_checked && !sort_and_check(builder)) return NULL;
  builder->profile = NULL;
  return profile;
}

void builder_free(Builder *builder) {
  profile_free(builder->profile);
  row_index_free(&builder->mappings);
  frame_index_free(&builder->frames);
  row_index_free(&builder->processes);
  row_index_free(&builder->threads);
  row_index_free(&builder->origins);
  free_reduced(builder);
  memory_free(builder->is_left_out.items);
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

static bool add_symbols(Builder *builder, uint32_t frame, Text bytes) {
  Profile *profile = builder->profile;
  size_t count = bytes.size / sizeof(Symbol);
  if (!task_ok(builder->task) ||
      !VECTOR_RESERVE(builder->task, &profile->symbols, profile->symbols.count + count))
    return false;
  profile->frames.items[frame].first_symbol = (uint32_t)profile->symbols.count;
  profile->frames.items[frame].symbol_count = (uint32_t)count;
  if (count) memcpy(profile->symbols.items + profile->symbols.count, bytes.data, bytes.size);
  profile->symbols.count += count;
  return true;
}

bool builder_symbolize(Builder *builder, uint32_t frame, const Symbol *symbols, size_t count) {
  return add_symbols(builder, frame, (Text){(const char *)symbols, count * sizeof *symbols});
}

FrameSlot builder_frame_key(Builder *builder, StringId name, uint32_t mapping, uint64_t address,
                            const Symbol *symbols, size_t symbol_count) {
  FrameSlot key = {.address = address, .name = name, .mapping = mapping};
  if (symbol_count)
    key.symbols = pool_intern(builder->task, &builder->frames.symbols,
                              (Text){(const char *)symbols, symbol_count * sizeof *symbols});
  frame_index_prefetch(&builder->frames, &key);
  return key;
}

uint32_t builder_keyed_frame(Builder *builder, FrameSlot key) {
  Profile *profile = builder->profile;
  key.row = (uint32_t)profile->frames.count;
  uint32_t row =
      task_ok(builder->task) ? frame_index_intern(builder->task, &builder->frames, &key) : NONE;
  if (row != key.row) return row;
  Frame frame = {.name = key.name, .mapping = key.mapping, .address = key.address};
  return VECTOR_PUSH(builder->task, &profile->frames, frame) &&
                 add_symbols(builder, row, pool_text(&builder->frames.symbols, key.symbols))
             ? row
             : NONE;
}

uint32_t builder_named_frame(Builder *builder, Text name) {
  return builder_frame(builder, builder_string(builder, name), 0, 0, NULL, 0);
}

uint32_t builder_whole_process(Builder *builder, Process process) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (process.pid == NO_NUMBER && !process.name && !process.cmdline && !process.pid_use) return 0;
  int64_t key[] = {process.pid, process.name, process.cmdline, process.pid_use};
  uint32_t row =
      row_index_intern(task, &builder->processes, BYTES_OF(key), profile->processes.count);
  process.upid = NO_NUMBER;
  return row != profile->processes.count || VECTOR_PUSH(task, &profile->processes, process) ? row
                                                                                            : NONE;
}

uint32_t builder_process(Builder *builder, int64_t pid, StringId name) {
  return builder_whole_process(builder, (Process){.pid = pid, .name = name});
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

static bool forgets(const Builder *builder, unsigned what) {
  return builder->reduction && builder->reduction->forget & what;
}

uint32_t builder_whole_origin(Builder *builder, Origin origin) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  const Numbers *cpus = builder->reduction ? builder->reduction->cpus : NULL;
  builder->saw_cpu = builder->saw_cpu || origin.cpu != NO_NUMBER;
  struct {
    Origin origin;
    int64_t is_left_out;
  } key = {origin, cpus && !numbers_contain(cpus->items, cpus->count, origin.cpu)};
  if (forgets(builder, FORGET_CPUS))
    key.origin = (Origin){.cpu = NO_NUMBER, .thread = origin.thread, .labels = origin.labels};
  if (forgets(builder, FORGET_LABELS)) key.origin.labels = NO_STRING;
  if (!key.is_left_out && text_equals(BYTES_OF(key.origin), BYTES_OF(profile->origins.items[0])))
    return 0;
  uint32_t row = row_index_intern(task, &builder->origins, BYTES_OF(key), profile->origins.count);
  if (row != profile->origins.count) return row;
  return VECTOR_PUSH(task, &builder->is_left_out, key.is_left_out) &&
                 VECTOR_PUSH(task, &profile->origins, key.origin)
             ? row
             : NONE;
}

uint32_t builder_relabel(Builder *builder, uint32_t index, StringId labels) {
  if (!task_ok(builder->task)) return NONE;
  if (index && builder->is_left_out.items[index - 1]) return index;
  Origin origin = builder->profile->origins.items[index];
  origin.labels = labels;
  // Its CPU has been selected, and may have been forgotten since.
  const Numbers *cpus = builder->reduction ? builder->reduction->cpus : NULL;
  if (cpus && cpus->count && forgets(builder, FORGET_CPUS)) origin.cpu = cpus->items[0];
  return builder_whole_origin(builder, origin);
}

uint32_t builder_origin(Builder *builder, uint32_t thread, int64_t cpu, StringId labels) {
  return builder_whole_origin(builder, (Origin){.cpu = cpu, .thread = thread, .labels = labels});
}

// ---- Series, metrics and samples.

uint32_t builder_series(Builder *builder, unsigned flags) {
  Profile *profile = builder->profile;
  bool spans = flags & SERIES_SPANS, timed = spans || flags & SERIES_TIMED;
  bool stays_timed = timed && !forgets(builder, FORGET_TIMES);
  Series series = {.first_metric = (uint32_t)profile->metrics.count,
                   .is_timed = stays_timed,
                   .is_summed = builder->reduction && !stays_timed,
                   .is_heap = flags & SERIES_HEAP,
                   .has_spans = spans && stays_timed};
  ReducedSeries reduced = {.had_times = timed, .had_spans = spans};
  if (!task_ok(builder->task) || !VECTOR_PUSH(builder->task, &builder->reduced, reduced) ||
      !VECTOR_PUSH(builder->task, &profile->series, series))
    return NONE;
  return (uint32_t)profile->series.count - 1;
}

uint32_t builder_metric_in(Builder *builder, uint32_t index, Text name, Text unit) {
  Profile *profile = builder->profile;
  if (profile->metrics.count == LIMIT_METRICS)
    task_fail(builder->task, "more metrics than the limit of %d", LIMIT_METRICS);
  Metric metric = {.name = profile_printable(builder->task, profile, name),
                   .unit = profile_printable(builder->task, profile, unit),
                   .series = index};
  if (!task_ok(builder->task) || !VECTOR_PUSH(builder->task, &profile->metrics, metric))
    return NONE;
  Series *series = &profile->series.items[metric.series];
  if (series->count) metric.values = NEW(builder->task, int64_t, series->capacity);
  uint32_t row = series->first_metric + series->metric_count++;
  Metric *metrics = profile->metrics.items;
  memmove(metrics + row + 1, metrics + row, (profile->metrics.count - 1 - row) * sizeof metric);
  metrics[row] = metric;
  for (size_t later = (size_t)index + 1; later < profile->series.count; later++)
    profile->series.items[later].first_metric++;
  return task_ok(builder->task) ? row : NONE;
}

uint32_t builder_metric(Builder *builder, Text name, Text unit) {
  return builder_metric_in(builder, (uint32_t)builder->profile->series.count - 1, name, unit);
}

uint32_t builder_heap_series(Builder *builder, unsigned flags) {
  uint32_t series = builder_series(builder, flags | SERIES_HEAP);
  for (HeapRole role = HEAP_SIZE; role < NOT_HEAP; role++)
    builder_metric(builder, text_of(heap_role_name(role)), text_of(heap_role_unit(role)));
  return task_ok(builder->task) ? series : NONE;
}

Profile *builder_take_series(Builder *builder) {
  Profile *profile = builder->profile, *taken = NEW(builder->task, Profile, 1);
  if (!taken) return NULL;
  taken->series = profile->series;
  taken->metrics = profile->metrics;
  profile->series = (SeriesList){0};
  profile->metrics = (MetricList){0};
  free_reduced(builder);
  return taken;
}

// With many series, arrays as long as the callsites could take far more room than the samples.
enum { SERIES_WITH_ARRAYS = 4 };

// Where the latest such row is noted: NONE there if there is none yet. NULL on failure.
static uint32_t *latest_row(Builder *builder, uint32_t index, uint32_t callsite, uint32_t origin) {
  const Profile *profile = builder->profile;
  ReducedSeries *reduced = &builder->reduced.items[index];
  if (index < SERIES_WITH_ARRAYS) {
    Indices *rows = &reduced->by_callsite;
    if (callsite >= rows->count) {
      if (!VECTOR_RESERVE(builder->task, rows, (size_t)callsite + 1)) return NULL;
      while (rows->count <= callsite) rows->items[rows->count++] = NONE;
    }
    uint32_t *row = &rows->items[callsite];
    if (*row == NONE || profile->origins.count == 1 ||
        profile->series.items[index].origin[*row] == origin)
      return row;
  }
  return int_map_place(builder->task, &reduced->others, int_map_pair(callsite, origin));
}

uint32_t builder_row(Builder *builder, uint32_t index, int64_t ts, uint32_t callsite,
                     uint32_t origin) {
  static const int64_t ZEROS[LIMIT_METRICS] = {0};
  uint32_t *row = task_ok(builder->task) ? latest_row(builder, index, callsite, origin) : NULL;
  if (!row) return NONE;
  const Series *series = &builder->profile->series.items[index];
  // Two spans that start together are not one of twice the length.
  if (*row != NONE && (!series->is_timed || (series->ts[*row] == ts && !series->has_spans)))
    return *row;
  *row = (uint32_t)series->count;
  return series_append(builder->task, builder->profile, index, ts, callsite, origin, ZEROS) ? *row
                                                                                            : NONE;
}

static bool reduce_sample(Builder *builder, uint32_t index, int64_t ts, uint32_t callsite,
                          uint32_t origin, const int64_t *values) {
  const Series *series = &builder->profile->series.items[index];
  TimeRange times = window_times(builder->reduction->window, series->is_heap);
  bool is_span = builder->reduced.items[index].had_spans, starts_inside = times_include(times, ts);
  if ((origin && builder->is_left_out.items[origin - 1]) ||
      !(is_span ? times_touch(times, ts, values[0]) : starts_inside))
    return true;
  uint32_t row = builder_row(builder, index, starts_inside ? ts : times.first, callsite, origin);
  if (row == NONE) return false;
  const Metric *metrics = &builder->profile->metrics.items[series->first_metric];
  if (is_span && !task_add(builder->task, &metrics[0].values[row], times_cut(times, ts, values[0])))
    return false;
  for (uint32_t i = is_span; starts_inside && i < series->metric_count; i++)
    if (!task_add(builder->task, &metrics[i].values[row], values[i])) return false;
  return true;
}

bool builder_expect_samples(Builder *builder, uint32_t series, size_t total) {
  return task_ok(builder->task) &&
         (builder->reduction || series_reserve(builder->task, builder->profile, series, total));
}

bool builder_sample(Builder *builder, uint32_t series, int64_t ts, uint32_t callsite,
                    uint32_t origin, const int64_t *values) {
  if (callsite == NONE)
    callsite = builder_callsite(builder, NONE, builder_named_frame(builder, TEXT("[no stack]")));
  if (!task_tick(builder->task, 1)) return false;
  return builder->reduction
             ? reduce_sample(builder, series, ts, callsite, origin, values)
             : series_append(builder->task, builder->profile, series, ts, callsite, origin, values);
}

static size_t count_zeros(const int64_t *values, size_t count) {
  size_t zeros = 0;
  for (size_t i = 0; i < count; i++) zeros += !values[i];
  return zeros;
}

// Says how many values became 0.
static size_t convert_values(Task *task, int64_t *values, size_t count, unsigned from,
                             unsigned to) {
  size_t zeros = to < from ? count_zeros(values, count) : 0;
  return decimals_convert(task, values, count, from, to) && to < from
             ? count_zeros(values, count) - zeros
             : 0;
}

size_t builder_rescale(Builder *builder, uint32_t index, int64_t *value, unsigned decimals) {
  Task *task = builder->task;
  if (!task_ok(task)) return 0;
  Metric *metric = &builder->profile->metrics.items[index];
  unsigned before = metric->decimals;
  if (decimals <= LIMIT_DECIMALS)
    metric->decimals = decimals_choose(&metric->magnitude, before, *value, decimals);
  size_t rows = builder->profile->series.items[metric->series].count, lost = 0;
  if (metric->decimals != before && metric_materialize(task, builder->profile, metric))
    lost = convert_values(task, metric->values, rows, before, metric->decimals);
  return decimals == metric->decimals
             ? lost
             : lost + convert_values(task, value, 1, decimals, metric->decimals);
}

bool builder_lost_weights(Builder *builder, int64_t line, size_t count) {
  if (count)
    builder_skipped(
        builder, line,
        "%zu weight%s too small to keep, and count%s as 0; give weights in a finer unit", count,
        count == 1 ? " is" : "s are", count == 1 ? "s" : "");
  return task_ok(builder->task);
}

bool builder_align_decimals(Builder *builder, uint32_t metric, int64_t *value, unsigned decimals) {
  return builder_lost_weights(builder, NO_NUMBER,
                              builder_rescale(builder, metric, value, decimals));
}

// ---- Problems and metadata.

enum { REASON_BYTES = 512 };

bool builder_list_problem(Builder *builder, Problem problem) {
  Profile *profile = builder->profile;
  return task_ok(builder->task) && (profile->problems.count == LIMIT_LISTED_PROBLEMS ||
                                    VECTOR_PUSH(builder->task, &profile->problems, problem));
}

static bool note(Builder *builder, int64_t line, bool is_skipped, const char *reason) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (is_skipped && builder->strict) return fail_for_strict(task, line, reason);
  if (!task_add(task, &profile->problem_count, 1)) return false;
  bool is_first_skipped = is_skipped && !profile->skipped_count;
  profile->skipped_count += is_skipped;
  if (profile->problems.count == LIMIT_LISTED_PROBLEMS && !is_first_skipped) return task_ok(task);
  Problem problem = {line, profile_printable(builder->task, profile, text_of(reason))};
  if (is_first_skipped) profile->first_skipped = problem;
  return builder_list_problem(builder, problem);
}

bool builder_skipped(Builder *builder, int64_t line, const char *format, ...) {
  char reason[REASON_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return task_ok(builder->task) && note(builder, line, true, reason);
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
