#include "formats/perfetto/timebases.h"

#include <inttypes.h>

#include "io/protobuf.h"
#include "model/metrics.h"

uint32_t timebases_find(Builder *builder, Timebases *timebases, Counter counter) {
  Task *task = builder->task;
  if (!task_ok(task)) return NONE;
  uint32_t fresh = (uint32_t)timebases->list.count;
  uint32_t row =
      int_map_intern(task, &timebases->rows, int_map_pair(counter.name, counter.unit), fresh);
  if (row != fresh) return row;
  Timebase timebase = {.name = counter.name, .series = builder_series(builder, SERIES_TIMED)};
  builder_metric(builder, TEXT("samples"), TEXT("count"));
  return task_ok(task) && VECTOR_PUSH(task, &timebases->list, timebase) ? row : NONE;
}

static uint32_t add_column(Builder *builder, const Timebase *timebase, Counter counter) {
  const Profile *profile = builder->profile;
  uint32_t metric =
      builder_metric_in(builder, timebase->series, profile_text(profile, counter.name),
                        profile_text(profile, counter.unit));
  return metric == NONE ? NONE : metric - profile->series.items[timebase->series].first_metric;
}

uint32_t timebases_weight_column(Builder *builder, Timebases *timebases, uint32_t row,
                                 Counter counter) {
  Timebase *timebase = &timebases->list.items[row];
  if (!timebase->weight_column) timebase->weight_column = add_column(builder, timebase, counter);
  return timebase->weight_column;
}

uint32_t timebases_follower_column(Builder *builder, Timebases *timebases, uint32_t row,
                                   Counter counter) {
  Task *task = builder->task;
  uint32_t key[] = {row, counter.name, counter.unit};
  StringId id =
      task_ok(task) ? pool_intern(task, &timebases->column_keys, BYTES_OF(key)) : NO_STRING;
  if (id > timebases->columns.count) {
    uint32_t column = add_column(builder, &timebases->list.items[row], counter);
    (void)VECTOR_PUSH(task, &timebases->columns, column);
  }
  return task_ok(task) ? timebases->columns.items[id - 1] : NONE;
}

// ---- Names.

// A name that is not yet in `used`, and would not pass for a count of samples.
static StringId distinct_name(Builder *builder, IntMap *used, StringId wanted) {
  Task *task = builder->task;
  Text name = profile_text(builder->profile, wanted);
  Buffer spelled = {.task = task};
  if (metric_name_is_count(name)) buffer_append(&spelled, TEXT("weight:"));
  buffer_append(&spelled, name);
  StringId id = profile_printable(task, builder->profile, buffer_text(&spelled));
  for (size_t size = spelled.size, number = 2; int_map_get(used, id) != NONE && task_tick(task, 1);
       number++) {
    spelled.size = size;
    buffer_printf(&spelled, "#%zu", number);
    id = profile_printable(task, builder->profile, buffer_text(&spelled));
  }
  buffer_free(&spelled);
  int_map_set(task, used, id, 1);
  return id;
}

static Metric *metrics_of(const Profile *profile, const Timebase *timebase) {
  return &profile->metrics.items[profile->series.items[timebase->series].first_metric];
}

static void name_timebase(Builder *builder, IntMap *used, const Timebase *timebase, bool is_alone) {
  Metric *metrics = metrics_of(builder->profile, timebase);
  StringId name = distinct_name(builder, used, timebase->name);
  if (timebase->weight_column) metrics[timebase->weight_column].name = name;
  if (is_alone) return;
  Buffer count_name = {.task = builder->task};
  buffer_append(&count_name, TEXT("samples:"));
  buffer_append(&count_name, profile_text(builder->profile, name));
  metrics[0].name = builder_string(builder, buffer_text(&count_name));
  buffer_free(&count_name);
}

static void name_followers(Builder *builder, IntMap *used, const Timebase *timebase) {
  Metric *metrics = metrics_of(builder->profile, timebase);
  for (uint32_t i = 1; i < builder->profile->series.items[timebase->series].metric_count; i++)
    if (i != timebase->weight_column)
      metrics[i].name = distinct_name(builder, used, metrics[i].name);
}

bool timebases_finish(Builder *builder, const Timebases *timebases) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  const Timebase *list = timebases->list.items, *busiest = list;
  size_t count = timebases->list.count;
  if (!count || !task_ok(task)) return task_ok(task);
  IntMap used = {0};
  for (size_t i = 0; i < profile->metrics.count; i++)
    if (profile->series.items[profile->metrics.items[i].series].is_heap)
      int_map_set(task, &used, profile->metrics.items[i].name, 1);
  for (size_t i = 0; i < count && task_ok(task); i++)
    name_timebase(builder, &used, &list[i], count == 1);
  for (size_t i = 0; i < count && task_ok(task); i++) {
    name_followers(builder, &used, &list[i]);
    if (list[i].sample_count > busiest->sample_count) busiest = &list[i];
  }
  int_map_free(&used);
  // Weights would hide the samples that have none.
  bool is_weighted = busiest->weighted_count == busiest->sample_count;
  profile->default_metric = profile->series.items[busiest->series].first_metric +
                            (is_weighted ? busiest->weight_column : 0);
  return task_ok(task);
}

void timebases_free(Timebases *timebases) {
  VECTOR_FREE(&timebases->list);
  int_map_free(&timebases->rows);
  pool_free(&timebases->column_keys);
  VECTOR_FREE(&timebases->columns);
}

// ---- perf's events.

enum { DEFAULTS_TIMEBASE = 1, DEFAULTS_FIELDS };
enum { EVENT_TRACEPOINT = 3, EVENT_COUNTER, EVENT_RAW, EVENT_NAME = 10, EVENT_MODIFIER = 12 };
enum { TRACEPOINT_NAME = 1, TRACEPOINT_FIELDS };
enum { RAW_TYPE = 1, RAW_CONFIG, RAW_CONFIG_1, RAW_CONFIG_2, RAW_FIELDS };

static void append_event(Buffer *name, const ProtoField *event) {
  static const char *const COUNTERS[] = {"unknown",
                                         "cpu-clock",
                                         "page-faults",
                                         "task-clock",
                                         "context-switches",
                                         "cpu-migrations",
                                         "minor-faults",
                                         "major-faults",
                                         "alignment-faults",
                                         "emulation-faults",
                                         "cpu-cycles",
                                         "instructions",
                                         "cache-references",
                                         "cache-misses",
                                         "branch-instructions",
                                         "branch-misses",
                                         "bus-cycles",
                                         "stalled-cycles-frontend",
                                         "stalled-cycles-backend",
                                         "ref-cycles",
                                         "dummy"};
  ProtoField tracepoint[TRACEPOINT_FIELDS], raw[RAW_FIELDS];
  uint64_t counter = event[EVENT_COUNTER].value;
  if (!proto_read_fields(name->task, event[EVENT_TRACEPOINT].bytes, tracepoint,
                         TRACEPOINT_FIELDS) ||
      !proto_read_fields(name->task, event[EVENT_RAW].bytes, raw, RAW_FIELDS))
    return;
  if (event[EVENT_NAME].bytes.size)
    buffer_append(name, event[EVENT_NAME].bytes);
  else if (tracepoint[TRACEPOINT_NAME].bytes.size)
    buffer_append(name, tracepoint[TRACEPOINT_NAME].bytes);
  else if (event[EVENT_RAW].tag)
    buffer_printf(name, "raw.0x%" PRIx64 ".0x%" PRIx64 ".0x%" PRIx64 ".0x%" PRIx64,
                  raw[RAW_TYPE].value, raw[RAW_CONFIG].value, raw[RAW_CONFIG_1].value,
                  raw[RAW_CONFIG_2].value);
  else
    buffer_append_string(name, COUNTERS[counter < COUNT_OF(COUNTERS) ? counter : 0]);
}

StringId perf_timebase_name(Builder *builder, Text defaults) {
  static const char MODIFIERS[] = {'u', 'k', 'h'};
  Task *task = builder->task;
  ProtoField fields[DEFAULTS_FIELDS], event[EVENT_NAME + 1];
  if (!proto_read_fields(task, defaults, fields, DEFAULTS_FIELDS) ||
      !proto_read_fields(task, fields[DEFAULTS_TIMEBASE].bytes, event, COUNT_OF(event)))
    return NO_STRING;
  Buffer name = {.task = task};
  append_event(&name, event);
  size_t plain_size = name.size;
  ProtoNumbers modifiers = {.message = fields[DEFAULTS_TIMEBASE].bytes, .number = EVENT_MODIFIER};
  for (uint64_t modifier; proto_numbers_next(task, &modifiers, &modifier);) {
    if (!modifier || modifier > sizeof MODIFIERS) continue;
    if (name.size == plain_size) buffer_append_char(&name, ':');
    buffer_append_char(&name, MODIFIERS[modifier - 1]);
  }
  StringId id = builder_string(builder, buffer_text(&name));
  buffer_free(&name);
  return id;
}
