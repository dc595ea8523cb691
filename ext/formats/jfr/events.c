#include "formats/jfr/events.h"

#include <inttypes.h>

// A series has a count, and before it a weight unless `unit` is NULL.
static const struct {
  const char *count, *weight, *unit;
} METRICS[JFR_SERIES_COUNT] = {
    [JFR_CPU] = {.count = "samples"},
    [JFR_RUNNABLE] = {.count = "samples:runnable"},
    [JFR_CPU_TIME] = {.count = "samples:cpu_time"},
    [JFR_WALL] = {.count = "samples:wall"},
    [JFR_TLAB_ALLOCATIONS] = {"alloc_count", "alloc_size", "bytes"},
    [JFR_SAMPLED_ALLOCATIONS] = {"sampled_alloc_count", "sampled_alloc_size", "bytes"},
    [JFR_LIVE_OBJECTS] = {"count", "size", "bytes"},
    [JFR_LOCKS] = {"lock_count", "lock_time", "nanoseconds"},
    [JFR_NATIVE_LOCKS] = {"native_lock_count", "native_lock_time", "nanoseconds"},
    [JFR_MALLOCS] = {"malloc_count", "malloc_size", "bytes"},
};

typedef struct {
  const char *name;
  JfrSeries series; // the state of a thread may choose another than JFR_CPU
  JfrRole weight, label;
} EventKind;

static const EventKind KINDS[] = {
    {"jdk.ExecutionSample", JFR_CPU, JFR_UNUSED, JFR_STATE},
    {"jdk.NativeMethodSample", JFR_WALL, JFR_UNUSED, JFR_STATE},
    {"profiler.WallClockSample", JFR_WALL, JFR_SAMPLES, JFR_STATE},
    {"jdk.CPUTimeSample", JFR_CPU_TIME, JFR_UNUSED, JFR_UNUSED},
    {"jdk.ObjectAllocationInNewTLAB", JFR_TLAB_ALLOCATIONS, JFR_ALLOCATION_SIZE, JFR_OBJECT_CLASS},
    {"jdk.ObjectAllocationOutsideTLAB", JFR_TLAB_ALLOCATIONS, JFR_ALLOCATION_SIZE,
     JFR_OBJECT_CLASS},
    {"jdk.ObjectAllocationSample", JFR_SAMPLED_ALLOCATIONS, JFR_WEIGHT, JFR_OBJECT_CLASS},
    {"profiler.LiveObject", JFR_LIVE_OBJECTS, JFR_ALLOCATION_SIZE, JFR_OBJECT_CLASS},
    {"jdk.JavaMonitorEnter", JFR_LOCKS, JFR_DURATION, JFR_MONITOR_CLASS},
    {"jdk.ThreadPark", JFR_LOCKS, JFR_DURATION, JFR_PARKED_CLASS},
    {"profiler.NativeLock", JFR_NATIVE_LOCKS, JFR_DURATION, JFR_UNUSED},
    {"profiler.Malloc", JFR_MALLOCS, JFR_SIZE, JFR_UNUSED},
};

void jfr_events_start(JfrEvents *events, Builder *builder, JfrChunk *chunk) {
  *events = (JfrEvents){
      .builder = builder, .chunk = chunk, .stacks = {.builder = builder, .chunk = chunk}};
  for (size_t i = 0; i < JFR_SERIES_COUNT; i++) events->series[i] = NONE;
}

void jfr_events_free(JfrEvents *events) {
  jfr_stacks_free(&events->stacks);
  int_map_free(&events->origins);
}

// ---- The process.

static void name_process(JfrEvents *events, const JfrRecord *record) {
  Builder *builder = events->builder;
  Text version = jfr_text(&events->stacks, jfr_constant(events->chunk, record, JFR_JVM_VERSION));
  if (version.size) builder_metadata(builder, TEXT("jvm_version"), version);
  Text command = jfr_text(&events->stacks, jfr_constant(events->chunk, record, JFR_JAVA_ARGUMENTS));
  if (command.size) builder_metadata(builder, TEXT("command"), command);
  Text program = text_file_name(text_split(&command, ' ')); // the main class, or a jar
  int64_t pid = jfr_integer(record, JFR_PID, 0);
  events->process = builder_process(builder, pid > 0 ? pid : NO_NUMBER,
                                    program.size ? builder_string(builder, program) : NO_STRING);
}

// async-profiler names the process only in its first chunk. But files can be joined with `cat`, so
// a chunk is taken to be of the same process only if it starts where the last one ended.
static void find_process(JfrEvents *events) {
  enum { LONGEST_GAP_NS = 1000000000 };
  JfrChunk *chunk = events->chunk;
  double gap = (double)chunk->header.start_ns - (double)events->end_ns;
  if (gap < -LONGEST_GAP_NS || gap > LONGEST_GAP_NS) events->process = 0;
  events->end_ns =
      (int64_t)((uint64_t)chunk->header.start_ns + (uint64_t)chunk->header.duration_ns);
  uint32_t type = jfr_type_named(&chunk->types, "jdk.JVMInformation");
  if (type == NONE) return;
  for (Text rest = text_from(chunk->bytes, JFR_HEADER_BYTES);
       rest.size && task_tick(chunk->task, 1);) {
    Fields body;
    if (jfr_next_event(&rest, &body) != chunk->types.types.items[type].id) continue;
    JfrRecord record;
    jfr_read_record(&chunk->types, type, JFR_UNUSED, &body, &record);
    if (!body.overran) name_process(events, &record);
    return;
  }
}

// ---- One sample.

// What a stack of no frames means, since NONE is for one that is still to be read.
#define NO_FRAMES (NONE - 1)

static uint32_t callsite_of(JfrEvents *events, uint32_t stack) {
  uint32_t callsite = events->chunk->constants.items[stack].meaning;
  if (callsite == NONE) {
    callsite = jfr_callsite(&events->stacks, stack);
    events->chunk->constants.items[stack].meaning = callsite == NONE ? NO_FRAMES : callsite;
  }
  return callsite == NO_FRAMES ? NONE : callsite;
}

static Text state_name(JfrEvents *events, uint32_t state) {
  Text name = jfr_text(&events->stacks, state), prefix = TEXT("STATE_");
  return text_starts_with(name, prefix) ? text_from(name, prefix.size) : name;
}

// async-profiler's samples of the CPU have the state DEFAULT, and the JDK's RUNNABLE.
static JfrSeries series_of_state(JfrEvents *events, uint32_t state) {
  if (state == NONE) return JFR_RUNNABLE;
  Text name = state_name(events, state);
  if (text_equals(name, TEXT("DEFAULT"))) return JFR_CPU;
  return text_equals(name, TEXT("RUNNABLE")) ? JFR_RUNNABLE : JFR_WALL;
}

static uint32_t origin_of(JfrEvents *events, uint32_t thread, JfrRole role, uint32_t value) {
  Builder *builder = events->builder;
  uint32_t origin = int_map_get(&events->origins, int_map_pair(thread, value));
  if (origin != NONE) return origin;
  Label label = {0};
  if (value != NONE && role == JFR_STATE)
    label = (Label){builder_string(builder, TEXT("state")),
                    builder_string(builder, state_name(events, value))};
  else if (value != NONE)
    label = (Label){builder_string(builder, TEXT("class")), jfr_class_name(&events->stacks, value)};
  StringId labels = builder_labels(builder, &label, label.value ? 1 : 0);
  origin = builder_origin(builder, jfr_thread(&events->stacks, thread, events->process), NO_NUMBER,
                          labels);
  if (origin != NONE)
    int_map_set(builder->task, &events->origins, int_map_pair(thread, value), origin);
  return origin;
}

static void add_sample(JfrEvents *events, JfrSeries kind, int64_t ts, uint32_t callsite,
                       uint32_t origin, int64_t weight) {
  Builder *builder = events->builder;
  if (events->series[kind] == NONE) {
    events->series[kind] = builder_series(builder, SERIES_TIMED);
    if (METRICS[kind].unit)
      builder_metric(builder, text_of(METRICS[kind].weight), text_of(METRICS[kind].unit));
    builder_metric(builder, text_of(METRICS[kind].count), TEXT("count"));
  }
  builder_sample(builder, events->series[kind], ts, callsite, origin, (int64_t[]){weight, 1});
}

static bool ticks_to_ns(const JfrChunk *chunk, int64_t ticks, int64_t *ns) {
  double scaled = (double)ticks * chunk->ns_per_tick;
  if (scaled <= -0x1p63 || scaled >= 0x1p63) return false;
  *ns = chunk->ns_per_tick == 1 ? ticks : (int64_t)(scaled + (scaled < 0 ? -0.5 : 0.5));
  return true;
}

static bool time_of(const JfrChunk *chunk, const JfrRecord *record, int64_t *ts) {
  return !__builtin_sub_overflow(jfr_integer(record, JFR_START_TIME, 0), chunk->header.start_ticks,
                                 ts) &&
         ticks_to_ns(chunk, *ts, ts) && !__builtin_add_overflow(*ts, chunk->header.start_ns, ts) &&
         *ts != NO_NUMBER;
}

static bool weight_of(const JfrChunk *chunk, const EventKind *kind, const JfrRecord *record,
                      int64_t *weight) {
  // An allocation that took a new buffer stands for all that will fill it.
  *weight = kind->series == JFR_TLAB_ALLOCATIONS ? jfr_integer(record, JFR_TLAB_SIZE, 0) : 0;
  if (!*weight) *weight = jfr_integer(record, kind->weight, 1);
  return *weight >= 0 && (kind->weight != JFR_DURATION || ticks_to_ns(chunk, *weight, weight));
}

static void read_sample(JfrEvents *events, const EventKind *kind, const JfrRecord *record) {
  JfrChunk *chunk = events->chunk;
  int64_t ts = 0, weight = 0;
  if (!time_of(chunk, record, &ts) || !weight_of(chunk, kind, record, &weight)) {
    events->impossible_events++;
    return;
  }
  uint32_t stack = jfr_constant(chunk, record, JFR_STACK_TRACE);
  if (stack == NONE) {
    events->missing_stacks += record->type->by_role[JFR_STACK_TRACE].encoding == JFR_REFERENCE &&
                              record->values[JFR_STACK_TRACE].number;
    task_add(chunk->task, &events->builder->profile->lost_samples,
             kind->weight == JFR_SAMPLES ? weight : 1);
    return;
  }
  uint32_t callsite = callsite_of(events, stack), label = jfr_constant(chunk, record, kind->label);
  bool is_sampled = record->type->by_role[JFR_SAMPLED_THREAD].encoding;
  uint32_t thread = jfr_constant(chunk, record, is_sampled ? JFR_SAMPLED_THREAD : JFR_EVENT_THREAD);
  JfrSeries series = kind->series;
  if (series == JFR_CPU) {
    if (label != events->last_state) events->last_series = series_of_state(events, label);
    events->last_state = label;
    series = events->last_series;
    if (series != JFR_WALL)
      add_sample(events, series, ts, callsite, origin_of(events, thread, JFR_UNUSED, NONE), 1);
    if (series == JFR_CPU) return;
    series = JFR_WALL;
  }
  add_sample(events, series, ts, callsite, origin_of(events, thread, kind->label, label), weight);
}

// ---- A chunk.

// What is done with the events of one type.
typedef struct {
  uint64_t id;
  uint32_t type;         // NONE if they are passed over
  const EventKind *kind; // NULL for a count of lost samples
} Treatment;

static bool check_number(Task *task, const JfrType *type, JfrRole role, const char *name) {
  return !role || jfr_is_number(type->by_role[role]) ||
         task_fail(task, "%s has no number '%s'", name, jfr_role_name(role));
}

// `kinds` has an index into KINDS for each type, or one past those for the count of lost samples.
static Treatment choose_treatment(const JfrChunk *chunk, const uint32_t *kinds, uint64_t id) {
  Treatment treatment = {id, NONE, NULL};
  if (id == JFR_METADATA_EVENT || id == JFR_CONSTANTS_EVENT) return treatment;
  uint32_t type = int_map_get(&chunk->types.by_id, id);
  if (type == NONE || kinds[type] == NONE) return treatment;
  treatment.type = type;
  if (kinds[type] == COUNT_OF(KINDS)) return treatment;
  const EventKind *kind = treatment.kind = &KINDS[kinds[type]];
  check_number(chunk->task, &chunk->types.types.items[type], JFR_START_TIME, kind->name);
  check_number(chunk->task, &chunk->types.types.items[type], kind->weight, kind->name);
  return treatment;
}

static bool read_events(JfrEvents *events, const uint32_t *kinds) {
  JfrChunk *chunk = events->chunk;
  Treatment treatment = {JFR_METADATA_EVENT, NONE, NULL};
  for (Text rest = text_from(chunk->bytes, JFR_HEADER_BYTES); rest.size;) {
    const char *start = rest.data;
    Fields body;
    JfrRecord record;
    uint64_t id = jfr_next_event(&rest, &body);
    if (id != treatment.id) treatment = choose_treatment(chunk, kinds, id);
    if (treatment.type != NONE)
      jfr_read_record(&chunk->types, treatment.type, JFR_UNUSED, &body, &record);
    if (body.overran) {
      task_fail(chunk->task, "an event is damaged");
    } else if (treatment.kind) {
      read_sample(events, treatment.kind, &record);
    } else if (treatment.type != NONE) {
      int64_t lost = (int32_t)jfr_integer(&record, JFR_LOST_SAMPLES, 0);
      if (lost > 0) task_add(chunk->task, &events->builder->profile->lost_samples, lost);
    }
    if (!task_tick(chunk->task, 1))
      return task_locate(chunk->task, "offset %" PRIu64, jfr_offset_of(chunk, start));
  }
  return true;
}

bool jfr_events_read(JfrEvents *events) {
  const JfrTypes *types = &events->chunk->types;
  int_map_free(&events->origins);
  events->last_state = NONE;
  events->last_series = series_of_state(events, NONE);
  if (!jfr_stacks_start_chunk(&events->stacks)) return false;
  find_process(events);
  uint32_t *kinds = memory_nones(events->chunk->task, types->types.count);
  for (uint32_t i = 0; kinds && i <= COUNT_OF(KINDS); i++) {
    uint32_t type =
        jfr_type_named(types, i < COUNT_OF(KINDS) ? KINDS[i].name : "jdk.CPUTimeSamplesLost");
    if (type != NONE) kinds[type] = i;
  }
  bool is_read = kinds && task_ok(events->chunk->task) && read_events(events, kinds);
  memory_free(kinds);
  return is_read;
}

// ---- The whole file.

// Two kinds of event that measure one thing are not added. The second has the plain names only
// where the first is absent.
static void stand_in(JfrEvents *events, JfrSeries absent, JfrSeries present) {
  Builder *builder = events->builder;
  if (events->series[absent] != NONE || events->series[present] == NONE) return;
  const Series *series = &builder->profile->series.items[events->series[present]];
  Metric *metric = &builder->profile->metrics.items[series->first_metric];
  if (METRICS[absent].unit)
    metric++->name = builder_string(builder, text_of(METRICS[absent].weight));
  metric->name = builder_string(builder, text_of(METRICS[absent].count));
}

// Series were made as their events came. This order does not depend on that, and its first metric
// is the default.
static void order_series(JfrEvents *events) {
  Profile *profile = events->builder->profile;
  Series series[JFR_SERIES_COUNT];
  Metric metrics[2 * JFR_SERIES_COUNT];
  uint32_t series_count = 0, metric_count = 0;
  for (size_t kind = 0; kind < JFR_SERIES_COUNT; kind++) {
    if (events->series[kind] == NONE) continue;
    Series moved = profile->series.items[events->series[kind]];
    for (uint32_t i = 0; i < moved.metric_count; i++) {
      metrics[metric_count + i] = profile->metrics.items[moved.first_metric + i];
      metrics[metric_count + i].series = series_count;
    }
    moved.first_metric = metric_count;
    metric_count += moved.metric_count;
    series[series_count++] = moved;
  }
  for (uint32_t i = 0; i < series_count; i++) profile->series.items[i] = series[i];
  for (uint32_t i = 0; i < metric_count; i++) profile->metrics.items[i] = metrics[i];
}

static void list_problems(JfrEvents *events) {
  Builder *builder = events->builder;
  if (events->missing_stacks)
    builder_skipped(builder, NO_NUMBER, "events whose stack is not in their chunk: %" PRId64,
                    events->missing_stacks);
  if (events->impossible_events)
    builder_skipped(builder, NO_NUMBER, "events with an impossible time or weight: %" PRId64,
                    events->impossible_events);
  if (events->stacks.unknown_methods)
    builder_problem(builder, NO_NUMBER, "some frames have a method that is not in their chunk");
  if (events->stacks.truncated_stacks)
    builder_problem(builder, NO_NUMBER,
                    "stacks that lack their outer frames: %" PRId64
                    "; record with -XX:FlightRecorderOptions:stackdepth=2048",
                    events->stacks.truncated_stacks);
  if (!builder->profile->series.count)
    builder_problem(builder, NO_NUMBER,
                    "the recording has no CPU, wall, allocation or lock events with stacks");
}

bool jfr_events_finish(JfrEvents *events) {
  stand_in(events, JFR_CPU, JFR_RUNNABLE);
  stand_in(events, JFR_TLAB_ALLOCATIONS, JFR_SAMPLED_ALLOCATIONS);
  order_series(events);
  list_problems(events);
  return task_ok(events->builder->task);
}
