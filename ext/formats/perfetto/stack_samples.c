// StackSample: any profiler's samples, with their weights.
#include "base/bounds.h"
#include "formats/perfetto/trace.h"

// Most parts are given in one field, or in the next by id.
enum {
  STACK_TASK = 1,
  STACK_EXECUTION = 3,
  STACK_CALLSTACK = 5,
  STACK_CALLSTACK_ID,
  STACK_UNWIND_ERROR,
  STACK_TIMEBASE = 9,
  STACK_TIMEBASE_ID,
  STACK_WEIGHT,
  STACK_FOLLOWER,
  STACK_FOLLOWER_ID,
  STACK_FOLLOWER_WEIGHT,
  STACK_FIELDS
};
enum { TASK_PID = 2, TASK_TID, TASK_ASYNC_ID, TASK_FIELDS };
enum { ASYNC_NAME = 2, ASYNC_FIELDS };
enum { EXECUTION_CPU = 2, EXECUTION_MODE, EXECUTION_FIELDS };
enum { COUNTER_NAME = 2, COUNTER_UNIT, COUNTER_OWN_UNIT, COUNTER_MULTIPLIER, COUNTER_FIELDS };
enum { DEFAULT_SOURCE = 1, DEFAULT_TIMEBASE, DEFAULT_FOLLOWER };
enum { INLINE_FRAME = 1 };

// For names that each sample looks up again.
static StringId short_string(Builder *builder, Text text) {
  enum { MOST_BYTES = 512 };
  return known_string(builder, text.size > MOST_BYTES ? text_head(text, MOST_BYTES) : text);
}

// ---- Counters.

// Reads a CounterDescriptor message. `source` may name a counter that has no name.
static ScaledCounter counter_parse(Builder *builder, Text message, StringId source) {
  enum { NANOSECONDS = 1, BYTES = 4 };
  ProtoField fields[COUNTER_FIELDS];
  proto_read_fields(builder->task, message, fields, COUNTER_FIELDS);
  uint64_t code = fields[COUNTER_UNIT].value;
  Text unit = code == NANOSECONDS ? TEXT("nanoseconds")
              : code == BYTES     ? TEXT("bytes")
                                  : TEXT("count");
  if (!code && fields[COUNTER_OWN_UNIT].bytes.size) unit = fields[COUNTER_OWN_UNIT].bytes;
  StringId name = short_string(builder, fields[COUNTER_NAME].bytes);
  if (!name) name = source ? source : builder_string(builder, TEXT("weight"));
  uint64_t multiplier = fields[COUNTER_MULTIPLIER].value;
  return (ScaledCounter){{name, short_string(builder, unit)}, multiplier ? multiplier : 1};
}

bool trace_set_stack_defaults(Trace *trace, Text message) {
  Task *task = trace->task;
  StackDefaults *defaults = &trace->sequence->stack_defaults;
  ProtoField fields[DEFAULT_TIMEBASE + 1];
  if (!proto_read_fields(task, message, fields, COUNT_OF(fields))) return false;
  defaults->source = short_string(trace->builder, fields[DEFAULT_SOURCE].bytes);
  defaults->is_heap = stack_source_is_heap(fields[DEFAULT_SOURCE].bytes);
  defaults->timebase =
      counter_parse(trace->builder, fields[DEFAULT_TIMEBASE].bytes, defaults->source);
  defaults->followers.count = 0;
  for (ProtoField field; proto_next(task, &message, &field);) {
    if (field.tag != BYTES_TAG(DEFAULT_FOLLOWER)) continue;
    ScaledCounter follower = counter_parse(trace->builder, field.bytes, NO_STRING);
    if (!VECTOR_PUSH(task, &defaults->followers, follower)) return false;
  }
  return task_ok(task);
}

// Its data is NULL if the part is not given, or by an id that was never sent.
static Text part_of(const Trace *trace, const ProtoField *given, InternedKind kind) {
  if (given[0].tag || !given[1].tag) return given[0].bytes;
  return interning_message(&trace->sequence->interning, kind, given[1].value);
}

// The counter has no name if it was never sent.
static ScaledCounter timebase_of(Trace *trace, const ProtoField *fields) {
  const StackDefaults *defaults = &trace->sequence->stack_defaults;
  Text descriptor = part_of(trace, &fields[STACK_TIMEBASE], INTERNED_COUNTER);
  if (!descriptor.data && fields[STACK_TIMEBASE_ID].tag) return (ScaledCounter){0};
  return !descriptor.data && defaults->timebase.counter.name
             ? defaults->timebase
             : counter_parse(trace->builder, descriptor, defaults->source);
}

// Walks a sample's followers, which are inline, or else interned, or else the defaults.
typedef struct {
  const ProtoField *fields;
  Text rest;
  ProtoNumbers ids;
  size_t index;
} Followers;

// The counter has no name if there is no next one, or it was never sent.
static ScaledCounter next_follower(Trace *trace, Followers *followers) {
  Text descriptor = {0};
  if (followers->fields[STACK_FOLLOWER].tag) {
    for (ProtoField field; !descriptor.data && proto_next(trace->task, &followers->rest, &field);)
      if (field.tag == BYTES_TAG(STACK_FOLLOWER)) descriptor = field.bytes;
  } else if (followers->fields[STACK_FOLLOWER_ID].bytes.size) {
    uint64_t id = 0;
    if (proto_numbers_next(trace->task, &followers->ids, &id))
      descriptor = interning_message(&trace->sequence->interning, INTERNED_COUNTER, id);
  } else if (followers->index < trace->sequence->stack_defaults.followers.count) {
    return trace->sequence->stack_defaults.followers.items[followers->index++];
  }
  return descriptor.data ? counter_parse(trace->builder, descriptor, NO_STRING)
                         : (ScaledCounter){0};
}

// A row's values. Those from `count` on are not set yet.
typedef struct {
  int64_t items[LIMIT_METRICS];
  uint32_t count;
} Values;

static void extend_values(Values *values, uint32_t count) {
  while (values->count < count) values->items[values->count++] = 0;
}

static bool add_weight(Task *task, Values *values, uint32_t column, uint64_t weight,
                       uint64_t multiplier) {
  if (!task_ok(task)) return false;
  if (weight > INT64_MAX / multiplier)
    return task_fail(task, "a sample's weight overflows 64 bits");
  extend_values(values, column + 1);
  return task_add(task, &values->items[column], (int64_t)(weight * multiplier));
}

static bool add_followers(Trace *trace, Text message, const ProtoField *fields, uint32_t timebase,
                          Values *values) {
  Followers followers = {fields, message, {.message = message, .number = STACK_FOLLOWER_ID}, 0};
  ProtoNumbers weights = {.message = message, .number = STACK_FOLLOWER_WEIGHT};
  for (uint64_t weight;
       task_ok(trace->task) && proto_numbers_next(trace->task, &weights, &weight);) {
    ScaledCounter follower = next_follower(trace, &followers);
    if (!follower.counter.name)
      trace_skipped(trace, "a sample has a weight for a counter that was never described");
    else
      add_weight(
          trace->task, values,
          timebases_follower_column(trace->builder, &trace->timebases, timebase, follower.counter),
          weight, follower.multiplier);
  }
  return task_ok(trace->task);
}

// ---- Where a sample was taken.

static uint32_t field_or_none(const ProtoField *field) {
  return field->tag ? (uint32_t)field->value : NONE;
}

// A goroutine or a fiber: its name, or else its id.
static StringId async_context_name(Trace *trace, uint64_t id) {
  ProtoField fields[ASYNC_FIELDS];
  proto_read_fields(trace->task,
                    interning_message(&trace->sequence->interning, INTERNED_ASYNC_CONTEXT, id),
                    fields, ASYNC_FIELDS);
  if (fields[ASYNC_NAME].bytes.size) return short_string(trace->builder, fields[ASYNC_NAME].bytes);
  Buffer number = {.task = trace->task};
  buffer_printf(&number, "%llu", (unsigned long long)id);
  StringId name = builder_string(trace->builder, buffer_text(&number));
  buffer_free(&number);
  return name;
}

static uint32_t origin_of(Trace *trace, const ProtoField *fields) {
  // PerfSample numbers these otherwise.
  static const CpuMode MODES[] = {MODE_UNKNOWN,    MODE_USER,       MODE_KERNEL,
                                  MODE_HYPERVISOR, MODE_GUEST_USER, MODE_GUEST_KERNEL};
  Task *task = trace->task;
  ProtoField of_task[TASK_FIELDS], of_execution[EXECUTION_FIELDS];
  if (!proto_read_fields(task, part_of(trace, &fields[STACK_TASK], INTERNED_TASK_CONTEXT), of_task,
                         TASK_FIELDS) ||
      !proto_read_fields(task, part_of(trace, &fields[STACK_EXECUTION], INTERNED_EXECUTION_CONTEXT),
                         of_execution, EXECUTION_FIELDS))
    return NONE;
  uint64_t mode = of_execution[EXECUTION_MODE].value, async_id = of_task[TASK_ASYNC_ID].value;
  Context context = {.place = {field_or_none(&of_task[TASK_PID]), field_or_none(&of_task[TASK_TID]),
                               field_or_none(&of_execution[EXECUTION_CPU])},
                     .machine = trace->scope.machine,
                     .session = trace->sequence->stack_session,
                     .labels = trace->sequence->labels};
  if (async_id) context.labels = trace_sample_labels(trace, async_context_name(trace, async_id));
  context.cpu_mode = trace_cpu_mode(trace, mode < COUNT_OF(MODES) ? MODES[mode] : MODE_UNKNOWN);
  context.unwind_error = short_string(trace->builder, fields[STACK_UNWIND_ERROR].bytes);
  return origins_of(&trace->origins, &context, trace->moment);
}

// NONE if there is none.
static uint32_t callsite_of(Trace *trace, const ProtoField *fields) {
  Builder *builder = trace->builder;
  if (fields[STACK_CALLSTACK_ID].tag)
    return trace_sample_callsite(trace, fields[STACK_CALLSTACK_ID].value);
  uint32_t callsite = NONE;
  Text frames = fields[STACK_CALLSTACK].bytes;
  for (ProtoField field; proto_next(trace->task, &frames, &field);) {
    if (field.tag != BYTES_TAG(INLINE_FRAME)) continue;
    uint32_t frame = frame_with_source(builder, symbol_parse(builder, field.bytes), 0, 0);
    callsite = builder_callsite(builder, callsite, frame);
  }
  if (callsite == NONE && fields[STACK_CALLSTACK].tag)
    trace_skipped(trace, "a sample's stack is empty");
  return callsite;
}

// The primary counter is named after the allocator, and weighs bytes.
static bool add_live_object(Trace *trace, const ProtoField *fields, uint32_t callsite,
                            ScaledCounter primary) {
  Task *task = trace->task;
  ProtoField of_task[TASK_FIELDS];
  Values size;
  size.items[0] = size.count = 0;
  if (!proto_read_fields(task, part_of(trace, &fields[STACK_TASK], INTERNED_TASK_CONTEXT), of_task,
                         TASK_FIELDS) ||
      !add_weight(task, &size, 0, fields[STACK_WEIGHT].value, primary.multiplier))
    return false;
  uint32_t origin = trace_heap_origin(trace, field_or_none(&of_task[TASK_PID]),
                                      primary.counter.name, trace->moment);
  return trace_add_live_object(trace, callsite, origin, size.items[0]);
}

bool trace_add_stack_sample(Trace *trace, Text message) {
  Task *task = trace->task;
  Builder *builder = trace->builder;
  ProtoField fields[STACK_FIELDS];
  if (!proto_read_fields(task, message, fields, STACK_FIELDS)) return false;
  if (!trace->sequence->stack_session && !trace->sequence->stack_defaults.is_heap)
    trace->sequence->stack_session = ++trace->session_count;
  uint32_t callsite = callsite_of(trace, fields);
  if (callsite == NONE) return task_ok(task);
  ScaledCounter primary = timebase_of(trace, fields);
  if (!primary.counter.name)
    return task_ok(task) && trace_skipped(trace, "a sample's timebase was never sent");
  if (trace->sequence->stack_defaults.is_heap)
    return add_live_object(trace, fields, callsite, primary);
  uint32_t timebase = timebases_find(builder, &trace->timebases, primary.counter);
  if (timebase == NONE) return false;

  Values values;
  values.items[0] = values.count = 1;
  if (fields[STACK_WEIGHT].tag)
    add_weight(task, &values,
               timebases_weight_column(builder, &trace->timebases, timebase, primary.counter),
               fields[STACK_WEIGHT].value, primary.multiplier);
  if (fields[STACK_FOLLOWER_WEIGHT].tag) add_followers(trace, message, fields, timebase, &values);
  Timebase *counts = &trace->timebases.list.items[timebase];
  counts->sample_count++;
  counts->weighted_count += fields[STACK_WEIGHT].tag != 0;
  TraceRow row = {trace->moment, counts->series, callsite, origin_of(trace, fields)};
  extend_values(&values, builder->profile->series.items[row.series].metric_count);
  return trace_add_row(trace, &row, values.items);
}
