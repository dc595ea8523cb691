// The CPU profiles in a file of Chrome's trace events. Threads flush their events in any order, so
// those of profiles are kept until the end and then followed by time; all others pass by.
#include <inttypes.h>

#include "base/sort.h"
#include "formats/json/detect.h"
#include "formats/json/v8_cpu.h"
#include "formats/readers.h"

typedef enum {
  EVENT_UNNAMED,
  EVENT_OTHER,
  EVENT_PROCESS_NAME,
  EVENT_THREAD_NAME,
  EVENT_PROFILE,
  EVENT_CHUNK,
  EVENT_WHOLE_PROFILE
} EventKind;

typedef struct {
  EventKind kind;
  char phase; // 0 if not given
  bool has_profile;
  int64_t pid, tid, ts, start; // NO_NUMBER if not given
  uint64_t offset;
  StringId id; // in TraceReader.ids
  uint32_t chunk;
} Event;

// What is known by pid, tid and profile id; parts that do not apply are left out.
typedef struct {
  Pool keys;
  Indices values;
} Directory;

typedef struct {
  Builder *builder;
  Json json;
  V8Cpu cpu;
  Buffer id, name, process_name, thread_name; // of the event being read
  Pool ids;
  VECTOR(Event) events;
  Directory names, recordings;
  size_t other_events;
  bool saw_list;
} TraceReader;

#define ANY_THREAD (NO_NUMBER + 1)

static uint32_t directory_get(const Directory *directory, int64_t pid, int64_t tid, StringId id) {
  int64_t key[] = {pid, tid, id};
  StringId entry = pool_find(&directory->keys, BYTES_OF(key));
  return entry ? directory->values.items[entry - 1] : NONE;
}

static void directory_set(Task *task, Directory *directory, int64_t pid, int64_t tid, StringId id,
                          uint32_t value) {
  int64_t key[] = {pid, tid, id};
  if (!VECTOR_RESERVE(task, &directory->values, pool_id_limit(&directory->keys))) return;
  StringId entry = pool_intern(task, &directory->keys, BYTES_OF(key));
  if (entry) directory->values.items[entry - 1] = value;
}

static void directory_free(Directory *directory) {
  pool_free(&directory->keys);
  VECTOR_FREE(&directory->values);
}

// ---- One event.

static EventKind kind_named(Text name) {
  if (text_equals(name, TEXT("ProfileChunk"))) return EVENT_CHUNK;
  if (text_equals(name, TEXT("Profile"))) return EVENT_PROFILE;
  if (text_equals(name, TEXT("CpuProfile"))) return EVENT_WHOLE_PROFILE;
  if (text_equals(name, TEXT("thread_name"))) return EVENT_THREAD_NAME;
  return text_equals(name, TEXT("process_name")) ? EVENT_PROCESS_NAME : EVENT_OTHER;
}

static void keep_text(Json *json, Buffer *kept) {
  kept->size = 0;
  buffer_append(kept, json_text(json));
}

static void read_data(TraceReader *reader, Event *event) {
  Json *json = &reader->json;
  for (JsonScope data = json_object(json); json_next(json, data);) {
    if (JSON_AT(json, "startTime")) {
      json_scaled(json, MICROSECOND_DIGITS, &event->start);
    } else if (JSON_AT(json, "timeDeltas")) {
      v8_cpu_read_member(&reader->cpu, json);
    } else if (JSON_AT(json, "processName")) {
      keep_text(json, &reader->process_name);
    } else if (JSON_AT(json, "threadName")) {
      keep_text(json, &reader->thread_name);
    } else if (JSON_AT(json, "cpuProfile")) {
      event->has_profile = true;
      for (JsonScope members = json_object(json); json_next(json, members);)
        if (!v8_cpu_read_member(&reader->cpu, json) && JSON_AT(json, "startTime"))
          json_scaled(json, MICROSECOND_DIGITS, &event->start);
    }
  }
}

static void read_event_member(TraceReader *reader, Event *event) {
  Json *json = &reader->json;
  if (event->kind == EVENT_OTHER) return;
  if (JSON_AT(json, "name")) {
    event->kind = kind_named(json_text(json));
  } else if (JSON_AT(json, "ph")) {
    if (json_text(json).size) event->phase = json->text.data[0];
  } else if (JSON_AT(json, "pid")) {
    json_integer(json, &event->pid);
  } else if (JSON_AT(json, "tid")) {
    json_integer(json, &event->tid);
  } else if (JSON_AT(json, "ts")) {
    json_scaled(json, MICROSECOND_DIGITS, &event->ts);
  } else if (JSON_AT(json, "id")) {
    keep_text(json, &reader->id);
  } else if (JSON_AT(json, "args")) {
    for (JsonScope members = json_object(json); json_next(json, members);)
      if (JSON_AT(json, "name"))
        keep_text(json, &reader->name);
      else if (JSON_AT(json, "data"))
        read_data(reader, event);
  }
}

static Event start_event(TraceReader *reader) {
  reader->id.size = reader->name.size = reader->process_name.size = reader->thread_name.size = 0;
  json_hold(&reader->json);
  return (Event){.pid = NO_NUMBER,
                 .tid = NO_NUMBER,
                 .ts = NO_NUMBER,
                 .start = NO_NUMBER,
                 .offset = json_offset(&reader->json)};
}

static void set_name(TraceReader *reader, int64_t pid, int64_t tid, const Buffer *name) {
  if (!name->size) return;
  StringId id = builder_string(reader->builder, buffer_text(name));
  directory_set(reader->builder->task, &reader->names, pid, tid, NO_STRING, id);
}

// A page can give its own marks any name, but not the phase of samples.
static bool belongs_to_profile(const Event *event) {
  if (event->kind == EVENT_WHOLE_PROFILE) return event->has_profile;
  return event->kind >= EVENT_PROFILE && (!event->phase || event->phase == 'P');
}

static void keep_event(TraceReader *reader, Event event) {
  Task *task = reader->builder->task;
  if (event.ts == NO_NUMBER && reader->events.count)
    event.ts = reader->events.items[reader->events.count - 1].ts;
  event.id = pool_intern(task, &reader->ids, buffer_text(&reader->id));
  event.chunk = v8_cpu_close_chunk(&reader->cpu);
  set_name(reader, event.pid, ANY_THREAD, &reader->process_name);
  set_name(reader, event.pid, event.tid, &reader->thread_name);
  (void)VECTOR_PUSH(task, &reader->events, event);
}

static void finish_event(TraceReader *reader, Event event) {
  Json *json = &reader->json;
  bool is_wanted = !json->is_cut && belongs_to_profile(&event);
  bool is_sound = json_release(json, is_wanted) && !json->is_cut;
  if (is_wanted) {
    keep_event(reader, event);
    return;
  }
  v8_cpu_drop_chunk(&reader->cpu);
  reader->other_events++;
  if (json->is_cut)
    builder_skipped(reader->builder, NO_NUMBER, "the event at offset %" PRIu64 " is cut off",
                    event.offset);
  else if (is_sound && event.kind == EVENT_PROCESS_NAME)
    set_name(reader, event.pid, ANY_THREAD, &reader->name);
  else if (is_sound && event.kind == EVENT_THREAD_NAME)
    set_name(reader, event.pid, event.tid, &reader->name);
}

// ---- The file.

// False if an event is cut off. The array itself need not be closed.
static bool read_events(TraceReader *reader) {
  Json *json = &reader->json;
  reader->saw_list = true;
  for (JsonScope items = json_array(json); json_next(json, items);) {
    JsonScope members = json_object(json);
    Event event = start_event(reader);
    while (json_next(json, members)) read_event_member(reader, &event);
    finish_event(reader, event);
    if (json->is_cut) return false;
  }
  return true;
}

// An object at the top holds the events, or is one, in a file with an event on each line.
static void read_document(TraceReader *reader) {
  Json *json = &reader->json;
  JsonScope members = json_object(json);
  Event event = start_event(reader);
  bool has_list = false, has_whole_events = true;
  while (json_next(json, members)) {
    if (JSON_AT(json, "traceEvents")) {
      has_list = true;
      json_release(json, false);
      v8_cpu_drop_chunk(&reader->cpu);
      has_whole_events = read_events(reader);
    } else if (!has_list) {
      read_event_member(reader, &event);
    }
  }
  if (!has_list)
    finish_event(reader, event);
  else if (json->is_cut && has_whole_events)
    builder_problem(reader->builder, NO_NUMBER, "the trace is cut off at offset %" PRIu64,
                    json_offset(json));
}

// ---- From events to recordings.

static StringId find_name(const TraceReader *reader, int64_t pid, int64_t tid) {
  uint32_t name = directory_get(&reader->names, pid, tid, NO_STRING);
  return name == NONE ? NO_STRING : name;
}

static uint32_t start_recording(TraceReader *reader, const Event *event, int64_t start) {
  Builder *builder = reader->builder;
  uint32_t process =
      builder_process(builder, event->pid, find_name(reader, event->pid, ANY_THREAD));
  uint32_t thread =
      builder_thread(builder, process, event->tid, find_name(reader, event->pid, event->tid));
  return v8_cpu_add_recording(&reader->cpu, start == NO_NUMBER ? 0 : start, thread, event->offset);
}

// Chunks are mostly written by a sampling thread, and then only the id ties them to their profile.
static uint32_t find_recording(const TraceReader *reader, const Event *event) {
  uint32_t own = directory_get(&reader->recordings, event->pid, event->tid, event->id);
  return own != NONE ? own : directory_get(&reader->recordings, event->pid, ANY_THREAD, event->id);
}

static void enter_recording(TraceReader *reader, const Event *event, uint32_t recording) {
  Task *task = reader->builder->task;
  directory_set(task, &reader->recordings, event->pid, event->tid, event->id, recording);
  directory_set(task, &reader->recordings, event->pid, ANY_THREAD, event->id, recording);
}

// Stands in for a Profile event that a full trace buffer lost. A chunk is written right after its
// last sample, which tells the start.
static uint32_t start_headless(TraceReader *reader, const Event *event) {
  Builder *builder = reader->builder;
  builder_problem(builder, NO_NUMBER, "the chunk at offset %" PRIu64 " has no Profile event",
                  event->offset);
  int64_t start = event->ts == NO_NUMBER ? 0 : event->ts;
  Span deltas = reader->cpu.chunks.items[event->chunk].deltas;
  for (size_t i = deltas.start; i < deltas.end && task_tick(builder->task, 1); i++)
    task_add(builder->task, &start, -reader->cpu.deltas.items[i]);
  uint32_t recording = start_recording(reader, event, start);
  enter_recording(reader, event, recording);
  return recording;
}

static int compare_times(const void *context, uint32_t a, uint32_t b) {
  const Event *events = context;
  return (events[a].ts > events[b].ts) - (events[a].ts < events[b].ts);
}

static void assemble_recordings(TraceReader *reader) {
  Task *task = reader->builder->task;
  const Event *events = reader->events.items;
  size_t count = reader->events.count;
  uint32_t *order = NEW(task, uint32_t, count);
  uint32_t *started = memory_nones(task, count);
  for (uint32_t i = 0; i < count && task_tick(task, 1); i++) order[i] = i;
  if (task_ok(task)) sort_indices(task, order, count, compare_times, events);
  for (size_t i = 0; i < count && task_tick(task, 1); i++) {
    const Event *event = &events[order[i]];
    if (event->kind == EVENT_CHUNK) continue;
    started[i] =
        start_recording(reader, event, event->start != NO_NUMBER ? event->start : event->ts);
    v8_cpu_attach(&reader->cpu, started[i], event->chunk);
  }
  // An id belongs to its first profile until another one starts with it.
  for (size_t i = count; i-- > 0 && task_tick(task, 1);)
    if (events[order[i]].kind == EVENT_PROFILE)
      enter_recording(reader, &events[order[i]], started[i]);
  for (size_t i = 0; i < count && task_tick(task, 1); i++) {
    const Event *event = &events[order[i]];
    if (event->kind == EVENT_PROFILE) enter_recording(reader, event, started[i]);
    if (event->kind != EVENT_CHUNK) continue;
    uint32_t recording = find_recording(reader, event);
    if (recording == NONE) recording = start_headless(reader, event);
    v8_cpu_attach(&reader->cpu, recording, event->chunk);
  }
  memory_free(order);
  memory_free(started);
}

static void check_has_profile(const TraceReader *reader, uint64_t end) {
  Task *task = reader->builder->task;
  if (reader->events.count || (reader->saw_list && !reader->other_events && !reader->json.is_cut))
    return;
  if (reader->json.is_cut) fail_at_offset(task, end, "the trace is cut off before any CPU profile");
  task_fail(task, "these trace events hold no CPU profile (Profile, ProfileChunk or CpuProfile); "
                  "record with the category disabled-by-default-v8.cpu_profiler");
}

static bool read_trace_events(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Task *task = builder->task;
  TraceReader reader = {.builder = builder, .cpu = {.tree = {.builder = builder}}};
  Buffer *texts[] = {&reader.id, &reader.name, &reader.process_name, &reader.thread_name};
  for (size_t i = 0; i < COUNT_OF(texts); i++) texts[i]->task = task;
  json_open(&reader.json, input);
  reader.json.may_be_cut = true;
  while (json_next(&reader.json, JSON_DOCUMENTS))
    if (reader.json.type == JSON_ARRAY)
      read_events(&reader);
    else
      read_document(&reader);
  check_has_profile(&reader, input->offset);
  assemble_recordings(&reader);
  v8_cpu_build(&reader.cpu);

  for (size_t i = 0; i < COUNT_OF(texts); i++) buffer_free(texts[i]);
  json_close(&reader.json);
  v8_cpu_free(&reader.cpu);
  pool_free(&reader.ids);
  VECTOR_FREE(&reader.events);
  directory_free(&reader.names);
  directory_free(&reader.recordings);
  return task_ok(task);
}

const Format TRACE_EVENTS_FORMAT = {"trace-events", probe_trace_events, read_trace_events};
