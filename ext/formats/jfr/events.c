#include "formats/jfr/events.h"

#include <inttypes.h>

static const JfrKind KINDS[] = {
    {"jdk.ExecutionSample", JFR_CPU, .label = JFR_STATE},
    {"jdk.NativeMethodSample", JFR_WALL, .label = JFR_STATE},
    {"profiler.WallClockSample", JFR_WALL, JFR_SAMPLES, .label = JFR_STATE},
    {"jdk.CPUTimeSample", .series = JFR_CPU_TIME},
    {"jdk.ObjectAllocationInNewTLAB", JFR_TLAB_ALLOCATIONS, JFR_ALLOCATION_SIZE,
     .label = JFR_OBJECT_CLASS},
    {"jdk.ObjectAllocationOutsideTLAB", JFR_TLAB_ALLOCATIONS, JFR_ALLOCATION_SIZE,
     .label = JFR_OBJECT_CLASS},
    {"jdk.ObjectAllocationSample", JFR_SAMPLED_ALLOCATIONS, JFR_WEIGHT, .label = JFR_OBJECT_CLASS},
    {"profiler.LiveObject", JFR_LIVE_OBJECTS, JFR_ALLOCATION_SIZE, .label = JFR_OBJECT_CLASS},
    {"jdk.JavaMonitorEnter", JFR_LOCKS, JFR_DURATION, .label = JFR_MONITOR_CLASS},
    {"jdk.ThreadPark", JFR_LOCKS, JFR_DURATION, .label = JFR_PARKED_CLASS},
    {"profiler.NativeLock", JFR_NATIVE_LOCKS, .weight = JFR_DURATION},
    {"profiler.Malloc", JFR_MALLOCS, .weight = JFR_SIZE},
};

static bool list_kinds(JfrEvents *events, const JfrChunk *chunk) {
  const JfrTypes *types = &chunk->types;
  if (!VECTOR_RESERVE(chunk->task, &events->kinds, types->types.count)) return false;
  events->kinds.count = types->types.count;
  for (size_t i = 0; i < events->kinds.count; i++) events->kinds.items[i] = (JfrKind){0};
  for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
    uint32_t type = jfr_type_named(types, KINDS[i].name);
    if (type == NONE) continue;
    bool is_sampled = types->types.items[type].by_role[JFR_SAMPLED_THREAD].encoding;
    events->kinds.items[type] = KINDS[i];
    events->kinds.items[type].thread = is_sampled ? JFR_SAMPLED_THREAD : JFR_EVENT_THREAD;
  }
  return true;
}

// ---- One sample.

static inline bool ticks_to_ns(const JfrChunk *chunk, int64_t *time) {
  if (chunk->header.ticks_per_second == 1000000000) return true;
  double ns = (double)*time * chunk->ns_per_tick;
  if (ns <= -0x1p63 || ns >= 0x1p63) return false;
  *time = (int64_t)(ns + (ns < 0 ? -0.5 : 0.5));
  return true;
}

static bool time_of(const JfrChunk *chunk, const JfrRecord *record, int64_t *ts) {
  int64_t ticks = (int64_t)record->values[JFR_START_TIME].number;
  return !__builtin_sub_overflow(ticks, chunk->header.start_ticks, ts) && ticks_to_ns(chunk, ts) &&
         !__builtin_add_overflow(*ts, chunk->header.start_ns, ts) && *ts != NO_NUMBER;
}

static bool weight_of(const JfrChunk *chunk, const JfrKind *kind, const JfrRecord *record,
                      int64_t *weight) {
  // An allocation that took a new buffer stands for all that will fill it.
  *weight = kind->series == JFR_TLAB_ALLOCATIONS ? jfr_integer(record, JFR_TLAB_SIZE, 0) : 0;
  if (!*weight) *weight = kind->weight ? (int64_t)record->values[kind->weight].number : 1;
  return *weight >= 0 && (kind->weight != JFR_DURATION || ticks_to_ns(chunk, weight));
}

static uint64_t key_of(const JfrRecord *record, JfrRole role) {
  return record->type->by_role[role].encoding ? record->values[role].number : 0;
}

// `offset` is that of the event's fields.
static uint32_t find_group(Task *task, JfrEvents *events, uint32_t type, uint32_t offset,
                           const JfrRecord *record) {
  const JfrKind *kind = &events->kinds.items[type];
  uint64_t stack = key_of(record, JFR_STACK_TRACE), thread = key_of(record, kind->thread),
           label = key_of(record, kind->label);
  uint64_t hash = stack * 0x9e3779b97f4a7c15U + thread * 0xbf58476d1ce4e5b9U +
                  label * 0x94d049bb133111ebU + type;
  uint32_t index = int_map_get(&events->groups_by_hash, hash);
  if (index < events->groups.count) {
    const JfrGroup *known = &events->groups.items[index];
    if (known->stack == stack && known->thread == thread && known->label == label &&
        known->type == type)
      return index;
  }
  // Two with one hash take turns, and then have more groups than they need.
  index = (uint32_t)events->groups.count;
  return VECTOR_PUSH(task, &events->groups,
                     (JfrGroup){stack, thread, label, type, .offset = offset}) &&
                 int_map_set(task, &events->groups_by_hash, hash, index)
             ? index
             : NONE;
}

static void add_event(JfrEvents *events, const JfrChunk *chunk, uint32_t type, uint32_t offset,
                      const JfrRecord *record) {
  const JfrKind *kind = &events->kinds.items[type];
  int64_t ts = 0, weight = 0;
  if (!time_of(chunk, record, &ts) || !weight_of(chunk, kind, record, &weight)) {
    events->impossible_events++;
    return;
  }
  uint32_t group = find_group(chunk->task, events, type, offset, record);
  if (group == NONE) return;
  events->groups.items[group].count++;
  task_add(chunk->task, &events->groups.items[group].weight, weight);
  if (events->keeps_rows)
    (void)VECTOR_PUSH(chunk->task, &events->rows, (JfrRow){ts, weight, group});
}

// ---- A chunk.

static bool check_number(Task *task, const JfrType *type, JfrRole role, const char *name) {
  return !role || jfr_is_number(type->by_role[role]) ||
         task_fail(task, "%s has no number '%s'", name, jfr_role_name(role));
}

// The type with this id, or NONE if its events are passed over.
static uint32_t wanted_type(const JfrEvents *events, const JfrChunk *chunk, uint32_t loss_type,
                            uint64_t id) {
  uint32_t type = id > JFR_CONSTANTS_EVENT ? int_map_get(&chunk->types.by_id, id) : NONE;
  if (type == NONE || type == loss_type || type == events->jvm_type) return type;
  const JfrKind *kind = &events->kinds.items[type];
  const JfrType *layout = &chunk->types.types.items[type];
  return kind->name && check_number(chunk->task, layout, JFR_START_TIME, kind->name) &&
                 check_number(chunk->task, layout, kind->weight, kind->name)
             ? type
             : NONE;
}

// One block that is large enough is much quicker to fill than one that keeps growing, and what is
// not filled is never touched.
static bool reserve_rows(JfrEvents *events, const JfrChunk *chunk) {
  enum { SMALL_EVENT_BYTES = 12, MOST_RESERVED_ROWS = 1 << 21 };
  size_t rows = chunk->bytes.size / SMALL_EVENT_BYTES;
  if (rows > MOST_RESERVED_ROWS) rows = MOST_RESERVED_ROWS;
  return !events->keeps_rows || events->rows.capacity ||
         VECTOR_RESERVE(chunk->task, &events->rows, rows);
}

bool jfr_events_list(JfrEvents *events, const JfrChunk *chunk) {
  Task *task = chunk->task;
  int_map_free(&events->groups_by_hash);
  events->groups.count = events->rows.count = events->jvm_offset = 0;
  events->lost_samples = events->impossible_events = 0;
  events->jvm_type = jfr_type_named(&chunk->types, "jdk.JVMInformation");
  if (!list_kinds(events, chunk) || !reserve_rows(events, chunk)) return false;
  uint32_t loss_type = jfr_type_named(&chunk->types, "jdk.CPUTimeSamplesLost"), type = NONE;
  uint64_t last_id = JFR_METADATA_EVENT;
  JfrRecord record = {0};
  for (Text rest = text_from(chunk->bytes, JFR_HEADER_BYTES); rest.size;) {
    const char *start = rest.data;
    Fields body;
    uint64_t id = jfr_next_event(&rest, &body);
    if (id != last_id) type = wanted_type(events, chunk, loss_type, id);
    last_id = id;
    uint32_t offset = (uint32_t)(chunk->bytes.size - body.rest.size);
    if (type != NONE) jfr_read_record(&chunk->types, type, &body, &record);
    if (jfr_overran(body, rest)) {
      task_fail(task, "an event is damaged");
    } else if (type != NONE && events->kinds.items[type].name) {
      add_event(events, chunk, type, offset, &record);
    } else if (type != NONE && type == loss_type) {
      events->lost_samples += (uint32_t)jfr_integer(&record, JFR_LOST_SAMPLES, 0);
    } else if (type != NONE) {
      events->jvm_offset = offset;
    }
    if (!task_tick(task, 1))
      return task_locate(task, "offset %" PRIu64,
                         chunk->offset + (uint64_t)(start - chunk->bytes.data));
  }
  return true;
}

void jfr_events_free(JfrEvents *events) {
  VECTOR_FREE(&events->kinds);
  VECTOR_FREE(&events->groups);
  int_map_free(&events->groups_by_hash);
  VECTOR_FREE(&events->rows);
}
