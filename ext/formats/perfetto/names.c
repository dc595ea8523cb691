#include "formats/perfetto/names.h"

#include "formats/perfetto/packets.h"

enum { TREE_PROCESS = 1, TREE_THREAD };
enum { APPS_PER_USER = 100000 };

static uint32_t number_in(Task *task, Text message, uint32_t number) {
  return (uint32_t)lenient_find(task, message, VARINT_TAG(number)).value;
}

static Text text_in(Task *task, Text message, uint32_t number) {
  return lenient_find(task, message, BYTES_TAG(number)).bytes;
}

static TaskId id_of(const NameSource *source, uint32_t number) {
  return (TaskId){source->scope.machine, number};
}

static void note_number(const NameSource *source, FactKind kind, uint32_t id, uint32_t value) {
  facts_add(source->builder->task, &source->names->facts, (FactKey){kind, id_of(source, id), 0},
            value, source->moment);
}

static void note_name(const NameSource *source, FactKind kind, uint32_t pid, uint32_t id,
                      Text name) {
  if (name.size)
    facts_add(source->builder->task, &source->names->facts, (FactKey){kind, id_of(source, id), pid},
              builder_string(source->builder, name), source->moment);
}

static void begin_life(const NameSource *source, uint32_t id) {
  lives_add(source->builder->task, &source->names->facts.lives,
            (LifeChange){id_of(source, id), source->moment, false});
}

// ---- Process trees and descriptors.

// A kernel worker's name ends in that of the queue that it happened to serve last.
static Text without_work_queue(Text name) {
  if (!text_starts_with(name, TEXT("kworker/"))) return name;
  Text before_plus = text_split(&name, '+');
  return text_split(&before_plus, '-');
}

// The field numbers of one kind of message about a thread.
typedef struct {
  uint32_t pid, tid, name;
} ThreadFields;

static void add_thread(const NameSource *source, FactKind kind, Text message, ThreadFields fields) {
  Task *task = source->builder->task;
  uint32_t pid = number_in(task, message, fields.pid), tid = number_in(task, message, fields.tid);
  Text name = text_in(task, message, fields.name);
  if (pid && pid != NONE) note_number(source, THREAD_PID, tid, pid);
  note_name(source, kind, pid, tid,
            kind == THREAD_NAME_BY_TREE && pid == tid ? without_work_queue(name) : name);
}

static void add_tree_process(const NameSource *source, Text message) {
  enum { PID = 1, COMMAND_LINE = 3, UID = 5, COMMAND_IS_COMM = 9 };
  Task *task = source->builder->task;
  uint32_t pid = number_in(task, message, PID);
  Text name = without_work_queue(text_in(task, message, COMMAND_LINE));
  if (number_in(task, message, COMMAND_IS_COMM))
    note_name(source, THREAD_NAME_BY_TREE, pid, pid, name);
  Buffer command = {.task = task};
  size_t arguments = 0;
  for (ProtoField field; lenient_next(task, &message, &field);) {
    if (field.tag == VARINT_TAG(UID))
      note_number(source, PROCESS_APP, pid, (uint32_t)field.value % APPS_PER_USER);
    if (field.tag != BYTES_TAG(COMMAND_LINE)) continue;
    if (arguments) buffer_append_char(&command, ' ');
    buffer_append(&command, arguments++ ? field.bytes : name);
  }
  note_name(source, PROCESS_COMMAND_LINE, 0, pid, buffer_text(&command));
  buffer_free(&command);
  // A program that rewrote its command line has it all in one argument.
  if (arguments == 1 && name.size) name = text_split(&name, ' ');
  note_name(source, PROCESS_NAME_OBSERVED, 0, pid, name);
}

static void add_tree(const NameSource *source, Text message, ThreadFields thread_fields) {
  for (ProtoField field; lenient_next(source->builder->task, &message, &field);) {
    if (field.tag == BYTES_TAG(TREE_PROCESS)) add_tree_process(source, field.bytes);
    if (field.tag == BYTES_TAG(TREE_THREAD))
      add_thread(source, THREAD_NAME_BY_TREE, field.bytes, thread_fields);
  }
}

enum { DESCRIBED_PID = 1 };

static void add_descriptors(const NameSource *source, Text process, Text thread) {
  enum { COMMAND_LINE = 2, PROCESS_NAME = 6 };
  Task *task = source->builder->task;
  Text name = text_in(task, process, PROCESS_NAME), command = text_in(task, process, COMMAND_LINE);
  // Chrome describes a process many times, and in some of them has only its command for a name.
  bool is_named = name.size && !text_equals(name, command);
  note_name(source, is_named ? PROCESS_NAME_DECLARED : PROCESS_NAME_BY_DEFAULT, 0,
            number_in(task, process, DESCRIBED_PID), is_named ? name : command);
  add_thread(source, THREAD_NAME_BY_DESCRIPTOR, thread,
             (ThreadFields){.pid = 1, .tid = 2, .name = 5});
}

// A process has one track, so a second one for its pid is of another process.
static void add_track(const NameSource *source, Text track) {
  Task *task = source->builder->task;
  Names *names = source->names;
  Text process = text_in(task, track, TRACK_PROCESS);
  add_descriptors(source, process, text_in(task, track, TRACK_THREAD));
  if (!process.size) return;
  uint32_t pid = number_in(task, process, DESCRIBED_PID);
  uint64_t key[] = {int_map_pair(source->scope.machine, pid),
                    lenient_find(task, track, VARINT_TAG(TRACK_UUID)).value};
  StringId id = pool_intern(task, &names->process_tracks, BYTES_OF(key));
  uint32_t last = int_map_get(&names->tracked_pids, key[0]);
  if (last != NONE && id <= last) return;
  if (last != NONE && source->has_timestamp) begin_life(source, pid);
  int_map_set(task, &names->tracked_pids, key[0], id);
}

static void add_packages(const NameSource *source, Text message) {
  enum { PACKAGE = 1, PACKAGE_NAME = 1, PACKAGE_UID = 2 };
  Task *task = source->builder->task;
  for (ProtoField field; lenient_next(task, &message, &field);) {
    if (field.tag != BYTES_TAG(PACKAGE)) continue;
    uint64_t app = int_map_pair(source->scope.machine, number_in(task, field.bytes, PACKAGE_UID));
    Text name = text_in(task, field.bytes, PACKAGE_NAME);
    if (name.size)
      int_map_intern(task, &source->names->app_packages, app,
                     builder_string(source->builder, name));
  }
}

// ---- ftrace. The source's moment is the event's own.

static void add_switched_thread(const NameSource *source, uint32_t tid, StringId name) {
  facts_add_switch(source->builder->task, &source->names->facts, id_of(source, tid), name,
                   source->moment);
}

static void add_switch(const NameSource *source, Text event) {
  static const ThreadFields THREADS[] = {{.tid = 2, .name = 1}, {.tid = 6, .name = 5}};
  Task *task = source->builder->task;
  for (size_t i = 0; i < COUNT_OF(THREADS); i++) {
    Text name = text_in(task, event, THREADS[i].name);
    if (name.size)
      add_switched_thread(source, number_in(task, event, THREADS[i].tid),
                          builder_string(source->builder, name));
  }
}

// This names a process too, if the thread turns out to be a main thread.
static void rename_task(const NameSource *source, uint32_t tid, Text name) {
  note_name(source, THREAD_NAME_BY_FTRACE, 0, tid, name);
  note_name(source, PROCESS_NAME_OBSERVED, 0, tid, name);
}

static void add_ftrace_event(NameSource *source, Text event) {
  enum { TIMESTAMP = 1, SCHED_SWITCH = 4, TASK_NEWTASK = 235, TASK_RENAME, PROCESS_FREE = 240 };
  enum { TID = 1, FIRST_NAME, NEW_NAME, FREED_TID = 2 };
  Task *task = source->builder->task;
  ProtoField kind = {0};
  source->moment.ns = 0;
  for (ProtoField field; lenient_next(task, &event, &field);) {
    if (field.tag == VARINT_TAG(TIMESTAMP)) source->moment.ns = (int64_t)field.value;
    if ((field.tag & 7) == WIRE_BYTES) kind = field;
  }
  switch (kind.tag) {
  case BYTES_TAG(SCHED_SWITCH): add_switch(source, kind.bytes); break;
  case BYTES_TAG(TASK_NEWTASK):
    begin_life(source, number_in(task, kind.bytes, TID));
    rename_task(source, number_in(task, kind.bytes, TID), text_in(task, kind.bytes, FIRST_NAME));
    break;
  case BYTES_TAG(TASK_RENAME):
    rename_task(source, number_in(task, kind.bytes, TID), text_in(task, kind.bytes, NEW_NAME));
    break;
  case BYTES_TAG(PROCESS_FREE):
    lives_add(
        task, &source->names->facts.lives,
        (LifeChange){id_of(source, number_in(task, kind.bytes, FREED_TID)), source->moment, true});
    break;
  default: break;
  }
}

// Context switches as packed columns, whose names are indices into a table.
static void add_compact_switches(NameSource *source, Text message) {
  enum { TIME_STEP = 1, NEXT_TID = 3, NAME_TABLE = 5, NEXT_NAME = 6 };
  Task *task = source->builder->task;
  Text tids = text_in(task, message, NEXT_TID), indices = text_in(task, message, NEXT_NAME);
  Text steps = text_in(task, message, TIME_STEP);
  Indices table = {0};
  for (ProtoField field; lenient_next(task, &message, &field);)
    if (field.tag == BYTES_TAG(NAME_TABLE) &&
        !VECTOR_PUSH(task, &table, builder_string(source->builder, field.bytes)))
      break;
  for (uint64_t tid, index, step, ts = 0; proto_take_varint(&tids, &tid) &&
                                          proto_take_varint(&indices, &index) &&
                                          task_tick(task, 1);) {
    if (proto_take_varint(&steps, &step)) ts += step;
    source->moment.ns = (int64_t)ts;
    if (table.items && index < table.count)
      add_switched_thread(source, (uint32_t)tid, table.items[index]);
  }
  memory_free(table.items);
}

static void add_ftrace(NameSource source, Text bundle) {
  enum { EVENT = 2, COMPACT_SWITCHES = 4 };
  Task *task = source.builder->task;
  source.moment = clocks_read(task, source.clocks, source.scope, BOOTTIME_CLOCK, 0);
  for (ProtoField field; lenient_next(task, &bundle, &field);) {
    if (field.tag == BYTES_TAG(EVENT)) add_ftrace_event(&source, field.bytes);
    if (field.tag == BYTES_TAG(COMPACT_SWITCHES)) add_compact_switches(&source, field.bytes);
  }
}

bool names_add(const NameSource *source, const ProtoField *field) {
  switch (field->tag) {
  case BYTES_TAG(PACKET_PROCESS_TREE):
    add_tree(source, field->bytes, (ThreadFields){.tid = 1, .name = 2, .pid = 3});
    break;
  case BYTES_TAG(PACKET_KERNEL_PROCESS_TREE):
    add_tree(source, field->bytes, (ThreadFields){.tid = 1, .pid = 2, .name = 3});
    break;
  case BYTES_TAG(PACKET_PROCESS_DESCRIPTOR): add_descriptors(source, field->bytes, TEXT("")); break;
  case BYTES_TAG(PACKET_THREAD_DESCRIPTOR): add_descriptors(source, TEXT(""), field->bytes); break;
  case BYTES_TAG(PACKET_TRACK_DESCRIPTOR): add_track(source, field->bytes); break;
  case BYTES_TAG(PACKET_PACKAGES): add_packages(source, field->bytes); break;
  case BYTES_TAG(PACKET_FTRACE): add_ftrace(*source, field->bytes); break;
  default: break;
  }
  return task_ok(source->builder->task);
}

// ---- Answers.

static StringId find_name(const Names *names, FactKey key, int64_t ts) {
  uint32_t name = facts_find(&names->facts, key, ts);
  return name == NONE ? NO_STRING : name;
}

StringId names_of_thread(const Names *names, TaskId tid, uint32_t pid, int64_t ts) {
  StringId name = find_name(names, (FactKey){THREAD_NAME_BY_DESCRIPTOR, tid, pid}, ts);
  if (!name) name = find_name(names, (FactKey){THREAD_NAME_BY_TREE, tid, pid}, ts);
  return name ? name : find_name(names, (FactKey){THREAD_NAME_BY_FTRACE, tid, 0}, ts);
}

Process names_of_process(const Names *names, TaskId pid, int64_t ts) {
  StringId name = find_name(names, (FactKey){PROCESS_NAME_DECLARED, pid, 0}, ts);
  if (!name) name = find_name(names, (FactKey){PROCESS_NAME_BY_DEFAULT, pid, 0}, ts);
  return (Process){.pid = pid.number,
                   .upid = NO_NUMBER,
                   .name =
                       name ? name : find_name(names, (FactKey){PROCESS_NAME_OBSERVED, pid, 0}, ts),
                   .cmdline = find_name(names, (FactKey){PROCESS_COMMAND_LINE, pid, 0}, ts)};
}

StringId names_listed_package(const Names *names, TaskId pid, int64_t ts) {
  uint32_t app = facts_find(&names->facts, (FactKey){PROCESS_APP, pid, 0}, ts);
  uint32_t package =
      app == NONE ? NONE : int_map_get(&names->app_packages, int_map_pair(pid.machine, app));
  return package == NONE ? NO_STRING : package;
}

StringId names_package(const Profile *profile, const Names *names, TaskId pid, int64_t ts) {
  StringId package = names_listed_package(names, pid, ts);
  if (package) return package;
  // An app's processes are named PACKAGE or PACKAGE:ROLE.
  Text name = profile_text(profile, names_of_process(names, pid, ts).name);
  return name.size ? pool_find(&profile->strings, text_split(&name, ':')) : NO_STRING;
}

void names_free(Names *names) {
  facts_free(&names->facts);
  int_map_free(&names->app_packages);
  pool_free(&names->process_tracks);
  int_map_free(&names->tracked_pids);
}
