#include "formats/jfr/samples.h"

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

void jfr_samples_start(JfrSamples *samples, Builder *builder) {
  *samples = (JfrSamples){.builder = builder, .stacks = {.builder = builder}};
  for (size_t i = 0; i < JFR_SERIES_COUNT; i++) samples->series[i] = NONE;
}

void jfr_samples_free(JfrSamples *samples) {
  jfr_stacks_free(&samples->stacks);
  int_map_free(&samples->origins);
  VECTOR_FREE(&samples->targets);
}

static void read_event(const JfrChunk *chunk, uint32_t type, uint32_t offset, JfrRecord *record) {
  jfr_read_any_record(&chunk->types, type, JFR_UNUSED, text_from(chunk->bytes, offset), record);
}

// ---- The process.

static void name_process(JfrSamples *samples, const JfrRecord *record) {
  Builder *builder = samples->builder;
  Text version = jfr_text(&samples->stacks, jfr_constant(samples->chunk, record, JFR_JVM_VERSION));
  if (version.size) builder_metadata(builder, TEXT("jvm_version"), version);
  Text command =
      jfr_text(&samples->stacks, jfr_constant(samples->chunk, record, JFR_JAVA_ARGUMENTS));
  if (command.size) builder_metadata(builder, TEXT("command"), command);
  Text program = text_file_name(text_split(&command, ' ')); // the main class, or a jar
  int64_t pid = jfr_integer(record, JFR_PID, 0);
  samples->process = builder_process(builder, pid > 0 ? pid : NO_NUMBER,
                                     program.size ? builder_string(builder, program) : NO_STRING);
}

// async-profiler names the process only in its first chunk. But files can be joined with `cat`, so
// a chunk is taken to be of the same process only if it starts where the last one ended.
static void find_process(JfrSamples *samples, const JfrEvents *events) {
  enum { LONGEST_GAP_NS = 1000000000 };
  JfrChunk *chunk = samples->chunk;
  double gap = (double)chunk->header.start_ns - (double)samples->end_ns;
  if (gap < -LONGEST_GAP_NS || gap > LONGEST_GAP_NS) samples->process = 0;
  samples->end_ns =
      (int64_t)((uint64_t)chunk->header.start_ns + (uint64_t)chunk->header.duration_ns);
  if (!events->jvm_offset) return;
  JfrRecord record;
  read_event(chunk, events->jvm_type, events->jvm_offset, &record);
  name_process(samples, &record);
}

// ---- A group of events.

static Text state_name(JfrSamples *samples, uint32_t state) {
  Text name = jfr_text(&samples->stacks, state), prefix = TEXT("STATE_");
  return text_starts_with(name, prefix) ? text_from(name, prefix.size) : name;
}

// async-profiler's samples of the CPU have the state DEFAULT, and the JDK's RUNNABLE.
static JfrSeries series_of_state(JfrSamples *samples, uint32_t state) {
  if (state == NONE) return JFR_RUNNABLE;
  Text name = state_name(samples, state);
  if (text_equals(name, TEXT("DEFAULT"))) return JFR_CPU;
  return text_equals(name, TEXT("RUNNABLE")) ? JFR_RUNNABLE : JFR_WALL;
}

static uint32_t origin_of(JfrSamples *samples, uint32_t thread, JfrRole role, uint32_t value) {
  Builder *builder = samples->builder;
  uint32_t origin = int_map_get(&samples->origins, int_map_pair(thread, value));
  if (origin != NONE) return origin;
  Label label = {0};
  if (value != NONE && role == JFR_STATE)
    label = (Label){builder_string(builder, TEXT("state")),
                    builder_string(builder, state_name(samples, value))};
  else if (value != NONE)
    label =
        (Label){builder_string(builder, TEXT("class")), jfr_class_name(&samples->stacks, value)};
  StringId labels = builder_labels(builder, &label, label.value ? 1 : 0);
  origin = builder_origin(builder, jfr_thread(&samples->stacks, thread, samples->process),
                          NO_NUMBER, labels);
  if (origin != NONE)
    int_map_set(builder->task, &samples->origins, int_map_pair(thread, value), origin);
  return origin;
}

static uint32_t series_of(JfrSamples *samples, JfrSeries kind) {
  Builder *builder = samples->builder;
  if (samples->series[kind] != NONE) return samples->series[kind];
  samples->series[kind] = builder_series(builder, SERIES_TIMED);
  if (METRICS[kind].unit)
    builder_metric(builder, text_of(METRICS[kind].weight), text_of(METRICS[kind].unit));
  builder_metric(builder, text_of(METRICS[kind].count), TEXT("count"));
  return samples->series[kind];
}

// All but the callsite.
static JfrTarget find_target(JfrSamples *samples, const JfrKind *kind, const JfrGroup *group) {
  JfrChunk *chunk = samples->chunk;
  JfrRecord record;
  read_event(chunk, group->type, group->offset, &record);
  JfrTarget target = {jfr_constant(chunk, &record, JFR_STACK_TRACE), NONE, {{NONE, 0}, {NONE, 0}}};
  if (target.stack == NONE) {
    if (group->stack) samples->missing_stacks += group->count;
    task_add(chunk->task, &samples->builder->profile->lost_samples,
             kind->weight == JFR_SAMPLES ? group->weight : group->count);
    return target;
  }
  uint32_t thread = jfr_constant(chunk, &record, kind->thread);
  uint32_t label = jfr_constant(chunk, &record, kind->label);
  JfrSeries series = kind->series == JFR_CPU ? series_of_state(samples, label) : kind->series;
  if (series == JFR_CPU || series == JFR_RUNNABLE) {
    target.places[1].series = series_of(samples, series);
    target.places[1].origin = origin_of(samples, thread, JFR_UNUSED, NONE);
  }
  if (series != JFR_CPU) {
    target.places[0].series = series_of(samples, series == JFR_RUNNABLE ? JFR_WALL : series);
    target.places[0].origin = origin_of(samples, thread, kind->label, label);
  }
  return target;
}

// Starts to fetch what find_target will look up.
JFR_INLINE void prefetch_target(const JfrChunk *chunk, const JfrGroup *group) {
  JfrField stack = chunk->types.types.items[group->type].by_role[JFR_STACK_TRACE];
  if (stack.encoding == JFR_REFERENCE) int_map_prefetch(&chunk->pools[stack.type], group->stack);
}

// Gives an error the place of the group's first event.
static bool check_group(JfrSamples *samples, const JfrGroup *group) {
  Task *task = samples->builder->task;
  return task_tick(task, 1) ||
         task_locate(task, "offset %" PRIu64, samples->chunk->offset + group->offset);
}

static bool find_targets(JfrSamples *samples, const JfrEvents *events) {
  Task *task = samples->builder->task;
  size_t count = events->groups.count;
  if (!VECTOR_RESERVE(task, &samples->targets, count)) return false;
  JfrTarget *targets = samples->targets.items;
  // Stacks lie far apart in the chunk, so each step fetches for one that follows a few groups
  // later.
  enum { LAG = 4 };
  for (size_t i = 0; i < count + LAG; i++) {
    if (i + LAG < count) prefetch_target(samples->chunk, &events->groups.items[i + LAG]);
    if (i < count) {
      const JfrGroup *group = &events->groups.items[i];
      targets[i] = find_target(samples, &events->kinds.items[group->type], group);
      if (!check_group(samples, group)) return false;
      if (targets[i].stack != NONE) jfr_stacks_prefetch(&samples->stacks, targets[i].stack);
    }
    if (i < LAG || targets[i - LAG].stack == NONE) continue;
    jfr_stacks_want(&samples->stacks, targets[i - LAG].stack);
    if (!check_group(samples, &events->groups.items[i - LAG])) return false;
  }
  if (!jfr_stacks_flush(&samples->stacks)) return false;
  for (size_t i = 0; i < count; i++)
    if (targets[i].stack != NONE)
      targets[i].callsite = jfr_callsite(&samples->stacks, targets[i].stack);
  return true;
}

// A series without a weight takes only the first value, and its events each weigh their count.
static inline bool add_sample(Builder *builder, const JfrTarget *target, int64_t ts, int64_t weight,
                              int64_t count) {
  for (size_t i = 0; i < COUNT_OF(target->places); i++)
    if (target->places[i].series != NONE &&
        !builder_sample(builder, target->places[i].series, ts, target->callsite,
                        target->places[i].origin, (int64_t[]){weight, count}))
      return false;
  return true;
}

bool jfr_samples_add(JfrSamples *samples, JfrChunk *chunk, const JfrEvents *events) {
  Builder *builder = samples->builder;
  samples->chunk = chunk;
  samples->impossible_events += events->impossible_events;
  int_map_free(&samples->origins);
  if (!task_add(builder->task, &builder->profile->lost_samples, events->lost_samples) ||
      !jfr_stacks_start_chunk(&samples->stacks, chunk))
    return false;
  find_process(samples, events);
  if (!find_targets(samples, events)) return false;
  const JfrTarget *targets = samples->targets.items;
  for (size_t i = 0; i < events->rows.count; i++) {
    const JfrRow *row = &events->rows.items[i];
    if (!add_sample(builder, &targets[row->group], row->ts, row->weight, 1)) return false;
  }
  for (size_t i = 0; !events->keeps_rows && i < events->groups.count; i++) {
    const JfrGroup *group = &events->groups.items[i];
    if (!add_sample(builder, &targets[i], 0, group->weight, group->count)) return false;
  }
  return task_ok(builder->task);
}

// ---- The whole file.

// Two kinds of event that measure one thing are not added. The second has the plain names only
// where the first is absent.
static void stand_in(JfrSamples *samples, JfrSeries absent, JfrSeries present) {
  Builder *builder = samples->builder;
  if (samples->series[absent] != NONE || samples->series[present] == NONE) return;
  const Series *series = &builder->profile->series.items[samples->series[present]];
  Metric *metric = &builder->profile->metrics.items[series->first_metric];
  if (METRICS[absent].unit)
    metric++->name = builder_string(builder, text_of(METRICS[absent].weight));
  metric->name = builder_string(builder, text_of(METRICS[absent].count));
}

// Series were made as their events came. This order does not depend on that, and its first metric
// is the default.
static void order_series(JfrSamples *samples) {
  Profile *profile = samples->builder->profile;
  Series series[JFR_SERIES_COUNT];
  Metric metrics[2 * JFR_SERIES_COUNT];
  uint32_t series_count = 0, metric_count = 0;
  for (size_t kind = 0; kind < JFR_SERIES_COUNT; kind++) {
    if (samples->series[kind] == NONE) continue;
    Series moved = profile->series.items[samples->series[kind]];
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

static void list_problems(JfrSamples *samples) {
  Builder *builder = samples->builder;
  if (samples->missing_stacks)
    builder_skipped(builder, NO_NUMBER, "events whose stack is not in their chunk: %" PRId64,
                    samples->missing_stacks);
  if (samples->impossible_events)
    builder_skipped(builder, NO_NUMBER, "events with an impossible time or weight: %" PRId64,
                    samples->impossible_events);
  if (samples->stacks.unknown_methods)
    builder_problem(builder, NO_NUMBER, "some frames have a method that is not in their chunk");
  if (samples->stacks.truncated_stacks)
    builder_problem(builder, NO_NUMBER,
                    "stacks that lack their outer frames: %" PRId64
                    "; record with -XX:FlightRecorderOptions:stackdepth=2048",
                    samples->stacks.truncated_stacks);
  if (!builder->profile->series.count)
    builder_problem(builder, NO_NUMBER,
                    "the recording has no CPU, wall, allocation or lock events with stacks");
}

bool jfr_samples_finish(JfrSamples *samples) {
  stand_in(samples, JFR_CPU, JFR_RUNNABLE);
  stand_in(samples, JFR_TLAB_ALLOCATIONS, JFR_SAMPLED_ALLOCATIONS);
  order_series(samples);
  list_problems(samples);
  return task_ok(samples->builder->task);
}
