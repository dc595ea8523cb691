// CPU samples, and the rows that they and heap dumps become.
#include <inttypes.h>

#include "formats/perfetto/trace.h"
#include "model/metrics.h"

enum {
  STACK_TASK = 1,
  STACK_TASK_ID,
  STACK_EXECUTION,
  STACK_EXECUTION_ID,
  STACK_CALLSTACK,
  STACK_CALLSTACK_ID,
  STACK_FIELDS
};
enum { TASK_PID = 2, TASK_TID, TASK_FIELDS };
enum { EXECUTION_CPU = 2, EXECUTION_FIELDS };
enum { INLINE_FRAME = 1 };

bool trace_skipped(Trace *trace, const char *reason) {
  // Under `strict` the error gets its offset as any other does.
  if (trace->builder->strict) return builder_skipped(trace->builder, NO_NUMBER, "%s", reason);
  return builder_skipped(trace->builder, NO_NUMBER, "offset %" PRIu64 ": %s", trace->offset,
                         reason);
}

static bool store_row(Trace *trace, const Row *row, int64_t ts) {
  Builder *builder = trace->builder;
  uint32_t *series = &trace->series[row->kind];
  int64_t values[NOT_HEAP] = {1};
  if (row->kind == HEAP_ROWS) {
    if (*series == NONE) *series = builder_heap_series(builder, SERIES_TIMED);
    heap_values(row->size, row->count, values);
  } else if (*series == NONE) {
    *series = builder_series(builder, SERIES_TIMED);
    builder->profile->default_metric = builder_metric(builder, TEXT("samples"), TEXT("count"));
  }
  return builder_sample(builder, *series, ts, row->callsite, row->origin, values);
}

bool trace_add_row(Trace *trace, const Row *row) {
  int64_t ts = row->moment.ns;
  return row->moment.clock == NONE || clocks_convert(&trace->clocks, row->moment, &ts)
             ? store_row(trace, row, ts)
             : VECTOR_PUSH(trace->task, &trace->waiting, *row);
}

bool trace_finish_rows(Trace *trace) {
  size_t unconverted = 0;
  for (size_t i = 0; i < trace->waiting.count; i++) {
    const Row *row = &trace->waiting.items[i];
    int64_t ts = row->moment.ns;
    unconverted += !clocks_convert(&trace->clocks, row->moment, &ts);
    if (!store_row(trace, row, ts)) return false;
  }
  return !unconverted || !trace->clocks.has_snapshots ||
         builder_problem(trace->builder, NO_NUMBER,
                         "%zu samples keep the time of a clock that no snapshot relates to the "
                         "trace's own",
                         unconverted);
}

static int64_t number_or_none(uint32_t number) { return number == NONE ? NO_NUMBER : number; }

static uint32_t place_origin(Trace *trace, Place place) {
  uint64_t key = int_map_pair(place.pid + place.cpu * 0x9e3779b9U, place.tid);
  RecentPlace *recent = &trace->recent_places[int_map_hash(key) % RECENT_PLACES];
  if (recent->origin && memcmp(&recent->place, &place, sizeof place) == 0) return recent->origin;
  Builder *builder = trace->builder;
  uint32_t process = builder_process(builder, number_or_none(place.pid), NO_STRING);
  uint32_t thread = builder_thread(builder, process, number_or_none(place.tid), NO_STRING);
  *recent =
      (RecentPlace){place, builder_origin(builder, thread, number_or_none(place.cpu), NO_STRING)};
  return recent->origin;
}

static bool add_sample(Trace *trace, Place place, uint32_t callsite) {
  Row row = {.moment = trace->moment, .callsite = callsite, .origin = place_origin(trace, place)};
  return trace_add_row(trace, &row);
}

static bool add_interned_sample(Trace *trace, Place place, uint64_t callstack_id) {
  uint32_t callsite = interning_callsite(trace->builder, &trace->sequence->interning, callstack_id);
  return callsite == NONE ? trace_skipped(trace, "a sample's stack is empty, or was never sent")
                          : add_sample(trace, place, callsite);
}

bool trace_add_perf_sample(Trace *trace, const PerfSample *sample) {
  Task *task = trace->task;
  if (sample->kind == SAMPLE_WITH_STACK)
    return add_interned_sample(trace, sample->place, sample->number);
  if (sample->kind == SAMPLING_STOPPED)
    return builder_problem(
        trace->builder, NO_NUMBER,
        "offset %" PRIu64 ": the CPU profiler stopped early, at its memory limit", trace->offset);
  if (sample->number > INT64_MAX)
    return task_fail(task, "the count of lost samples overflows 64 bits");
  return task_add(task, &trace->builder->profile->lost_samples, (int64_t)sample->number) &&
         task_ok(task);
}

// A context is given in the sample, or in the next field by id.
static Text context_of(const Trace *trace, const ProtoField *given, InternedKind kind) {
  if (given[0].tag || !given[1].tag) return given[0].bytes;
  return interning_message(&trace->sequence->interning, kind, given[1].value);
}

static uint32_t field_or_none(const ProtoField *field) {
  return field->tag ? (uint32_t)field->value : NONE;
}

bool trace_add_stack_sample(Trace *trace, Text message) {
  Task *task = trace->task;
  Builder *builder = trace->builder;
  ProtoField fields[STACK_FIELDS], of_task[TASK_FIELDS], of_execution[EXECUTION_FIELDS];
  if (!proto_read_fields(task, message, fields, STACK_FIELDS) ||
      !proto_read_fields(task, context_of(trace, &fields[STACK_TASK], INTERNED_TASK_CONTEXT),
                         of_task, TASK_FIELDS) ||
      !proto_read_fields(task,
                         context_of(trace, &fields[STACK_EXECUTION], INTERNED_EXECUTION_CONTEXT),
                         of_execution, EXECUTION_FIELDS))
    return false;
  Place place = {field_or_none(&of_task[TASK_PID]), field_or_none(&of_task[TASK_TID]),
                 field_or_none(&of_execution[EXECUTION_CPU])};
  if (fields[STACK_CALLSTACK_ID].tag)
    return add_interned_sample(trace, place, fields[STACK_CALLSTACK_ID].value);
  uint32_t callsite = NONE;
  for (ProtoField field; proto_next(task, &fields[STACK_CALLSTACK].bytes, &field);) {
    if (field.tag != BYTES_TAG(INLINE_FRAME)) continue;
    uint32_t frame = frame_with_source(builder, symbol_parse(builder, field.bytes), 0, 0);
    callsite = builder_callsite(builder, callsite, frame);
  }
  return task_ok(task) && (callsite == NONE || add_sample(trace, place, callsite));
}
