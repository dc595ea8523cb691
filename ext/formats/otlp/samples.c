#include "formats/otlp/samples.h"

#include <inttypes.h>

#include "model/metrics.h"

enum { TYPE_NAME = 1, TYPE_UNIT, TYPE_FIELDS };

// One profile being read.
typedef struct {
  Export *export;
  uint32_t series;
  int64_t start_time;
  VECTOR(Label) labels; // those that all its samples have
  Pool keys;            // a sample's attributes and link, as they are encoded
  Indices origins;      // by key, less one
  Buffer key;
  Numbers times;
  size_t unpaired;
} Rows;

// The protocol asks for UCUM's units, and the model has pprof's.
static StringId read_unit(Export *export, uint64_t index) {
  static const char *const UNITS[][2] = {
      {"", "count"},          {"1", "count"},   {"ns", "nanoseconds"}, {"us", "microseconds"},
      {"ms", "milliseconds"}, {"s", "seconds"}, {"By", "bytes"}};
  Text unit = export_entry(export, TABLE_STRINGS, index);
  for (size_t i = 0; i < COUNT_OF(UNITS); i++)
    if (text_equals(unit, text_of(UNITS[i][0])))
      return builder_string(export->builder, text_of(UNITS[i][1]));
  return builder_string(export->builder, unit);
}

static SampleKind read_type(Export *export, Text message) {
  uint64_t fields[TYPE_FIELDS];
  proto_read_numbers(export->task, message, fields, TYPE_FIELDS);
  StringId type = export_string(export, fields[TYPE_NAME]);
  if (!type) type = builder_string(export->builder, TEXT("samples"));
  return (SampleKind){.type = type, .unit = read_unit(export, fields[TYPE_UNIT])};
}

static bool has_times(Task *task, Text profile) {
  for (ProtoField field; proto_next(task, &profile, &field);)
    if (field.tag == BYTES_TAG(OTLP_SAMPLES) && sample_time_count(task, field.bytes)) return true;
  return false;
}

// A type that comes in a second unit is a metric of its own, TYPE:UNIT.
static uint32_t series_of(Export *export, SampleKinds *kinds, SampleKind kind) {
  Builder *builder = export->builder;
  for (uint32_t i = 0; i < kinds->count; i++)
    if (kinds->items[i].type == kind.type && kinds->items[i].unit == kind.unit) return i;
  Text unit = profile_text(builder->profile, kind.unit);
  Buffer *name = &export->text;
  name->size = 0;
  buffer_append_printable(name, profile_text(builder->profile, kind.type));
  while (task_ok(export->task) && metric_find(builder->profile, buffer_text(name)) != NONE) {
    buffer_append_char(name, ':');
    buffer_append_printable(name, unit);
  }
  uint32_t series = builder_series(builder, kind.is_timed ? SERIES_TIMED : SERIES_UNTIMED);
  return builder_metric(builder, buffer_text(name), unit) != NONE &&
                 VECTOR_PUSH(export->task, kinds, kind)
             ? series
             : NONE;
}

static uint32_t origin_of(Rows *rows, Text sample) {
  Export *export = rows->export;
  StringId key = pool_intern(export->task, &rows->keys, buffer_text(&rows->key));
  if (!key || key <= rows->origins.count) return key ? rows->origins.items[key - 1] : NONE;
  export->labels.count = 0;
  for (size_t i = 0; i < rows->labels.count; i++)
    (void)VECTOR_PUSH(export->task, &export->labels, rows->labels.items[i]);
  export_label_sample(export, sample);
  uint32_t origin = task_ok(export->task) ? export_origin(export) : NONE;
  return VECTOR_PUSH(export->task, &rows->origins, origin) ? origin : NONE;
}

static int64_t checked_time(Task *task, uint64_t time) {
  if (time > INT64_MAX) task_fail(task, "a timestamp is past the year 2262");
  return (int64_t)time;
}

static void add_times(Rows *rows, Text bytes) {
  Task *task = rows->export->task;
  for (; bytes.size >= 8 && task_tick(task, 1); bytes = text_from(bytes, 8)) {
    uint64_t time = 0;
    for (unsigned i = 0; i < 8; i++) time |= (uint64_t)(unsigned char)bytes.data[i] << (8 * i);
    (void)VECTOR_PUSH(task, &rows->times, checked_time(task, time));
  }
}

// Gathers the sample's times and its origin's key. Returns its stack, and counts its values.
static uint64_t scan_sample(Rows *rows, Text sample, size_t *value_count) {
  const Export *export = rows->export;
  uint64_t stack = 0;
  rows->key.size = rows->times.count = 0;
  ProtoField field;
  for (Text rest = sample, before = rest; proto_next(export->task, &rest, &field); before = rest) {
    uint32_t number = proto_number(&field);
    if (field.tag == VARINT_TAG(SAMPLE_STACK))
      stack = field.value;
    else if (number == SAMPLE_STACK)
      proto_fail(export->task, PROTO_DAMAGED);
    else if (number == SAMPLE_TIMES)
      add_times(rows, field.bytes);
    else if (number == export->layout.values)
      for (uint64_t value = 0; proto_next_number(export->task, &field.bytes, &value);)
        ++*value_count;
    else if (number < SAMPLE_TIMES)
      buffer_append(&rows->key, text_head(before, before.size - rest.size));
  }
  return stack;
}

static void add_sample(Rows *rows, Text sample) {
  Export *export = rows->export;
  size_t value_count = 0;
  uint32_t callsite = export_callsite(export, scan_sample(rows, sample, &value_count));
  uint32_t origin = task_ok(export->task) ? origin_of(rows, sample) : NONE;
  const Numbers *times = &rows->times;
  bool is_paired = value_count == times->count;
  rows->unpaired += value_count && times->count && !is_paired;
  ProtoNumbers values = {.message = sample, .number = export->layout.values};
  for (size_t i = 0; i < (value_count ? value_count : times->count) && task_ok(export->task); i++) {
    uint64_t value = 1;
    if (value_count) proto_numbers_next(export->task, &values, &value);
    int64_t ts = times->count ? times->items[is_paired || !value_count ? i : 0] : rows->start_time;
    builder_sample(export->builder, rows->series, ts, callsite, origin, &(int64_t){(int64_t)value});
  }
  export_locate(export, sample);
}

// The keys are pprof's, so that a pprof file made from this one has them.
static void add_metadata(Export *export, const ProtoField *fields) {
  static const struct {
    const char *key;
    unsigned field;
  } NUMBERS[] = {
      {"time_nanos", OTLP_TIME}, {"duration_nanos", OTLP_DURATION}, {"period", OTLP_PERIOD}};
  Builder *builder = export->builder;
  Buffer *text = &export->text;
  for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
    text->size = 0;
    buffer_append_integer(text, (int64_t)fields[NUMBERS[i].field].value);
    if (fields[NUMBERS[i].field].value)
      builder_metadata(builder, text_of(NUMBERS[i].key), buffer_text(text));
  }
  if (!fields[OTLP_PERIOD_TYPE].bytes.size) return;
  SampleKind period = read_type(export, fields[OTLP_PERIOD_TYPE].bytes);
  text->size = 0;
  buffer_append(text, profile_text(builder->profile, period.type));
  buffer_append_char(text, '/');
  buffer_append(text, profile_text(builder->profile, period.unit));
  builder_metadata(builder, TEXT("period_type"), buffer_text(text));
}

static void add_profile(Export *export, SampleKinds *kinds, const ListedProfile *profile) {
  Task *task = export->task;
  ProtoField fields[OTLP_PROFILE_FIELDS];
  if (!proto_read_fields(task, profile->message, fields, OTLP_PROFILE_FIELDS)) return;
  SampleKind kind = read_type(export, fields[OTLP_SAMPLE_TYPE].bytes);
  kind.is_timed = has_times(task, profile->message);
  if (!fields[OTLP_SAMPLES].tag || !task_ok(task)) return;
  // One profile's duration and period would mislead about several.
  if (kinds->count)
    export->builder->profile->metadata.count = 0;
  else
    add_metadata(export, fields);
  Rows rows = {.export = export, .series = series_of(export, kinds, kind), .key.task = task};
  rows.start_time = checked_time(task, fields[OTLP_TIME].value);
  export->labels.count = 0;
  export_label_profile(export, profile);
  for (size_t i = 0; i < export->labels.count; i++)
    (void)VECTOR_PUSH(task, &rows.labels, export->labels.items[i]);
  Text rest = profile->message;
  for (ProtoField field; task_ok(task) && proto_next(task, &rest, &field);)
    if (field.tag == BYTES_TAG(OTLP_SAMPLES)) add_sample(&rows, field.bytes);
  if (rows.unpaired)
    builder_problem(export->builder, NO_NUMBER,
                    "%zu samples do not have a timestamp for each value, and count at their first",
                    rows.unpaired);
  VECTOR_FREE(&rows.labels);
  pool_free(&rows.keys);
  VECTOR_FREE(&rows.origins);
  buffer_free(&rows.key);
  VECTOR_FREE(&rows.times);
}

bool export_add_samples(Export *export, SampleKinds *kinds) {
  for (size_t i = 0; i < export->profiles.count && task_ok(export->task); i++) {
    add_profile(export, kinds, &export->profiles.items[i]);
    export_locate(export, export->profiles.items[i].message);
  }
  return task_ok(export->task);
}
