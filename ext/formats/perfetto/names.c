#include "formats/perfetto/names.h"

enum {
  PACKET_FTRACE = 1,
  PACKET_PROCESS_TREE = 2,
  PACKET_PROCESS_DESCRIPTOR = 43,
  PACKET_THREAD_DESCRIPTOR = 44,
  PACKET_PACKAGES = 47,
  PACKET_TRACK_DESCRIPTOR = 60,
  PACKET_KERNEL_PROCESS_TREE = 122
};
enum { TREE_PROCESS = 1, TREE_THREAD };
enum { APPS_PER_USER = 100000 };

static bool next_field(Task *task, Text *message, ProtoField *field) {
  return proto_take_field(message, field) == PROTO_FIELD && task_tick(task, 1);
}

// The first field with this tag; a tag of 0 if there is none.
static ProtoField find(Task *task, Text message, uint32_t tag) {
  for (ProtoField field; next_field(task, &message, &field);)
    if (field.tag == tag) return field;
  return (ProtoField){0};
}

static uint32_t number_in(Task *task, Text message, uint32_t number) {
  return (uint32_t)find(task, message, VARINT_TAG(number)).value;
}

static Text text_in(Task *task, Text message, uint32_t number) {
  return find(task, message, BYTES_TAG(number)).bytes;
}

static void set_name(Builder *builder, IntMap *map, uint64_t key, Text name) {
  StringId id = name.size ? builder_string(builder, name) : NO_STRING;
  if (id) int_map_set(builder->task, map, key, id);
}

static void observe_process(Builder *builder, Names *names, uint32_t pid, Text name, int64_t ts) {
  if (!name.size) return;
  DatedName seen = {ts, builder_string(builder, name)};
  uint32_t row = int_map_get(&names->observed_processes, pid);
  if (row == NONE && VECTOR_PUSH(builder->task, &names->dated, seen))
    int_map_set(builder->task, &names->observed_processes, pid, (uint32_t)names->dated.count - 1);
  if (row != NONE && names->dated.items[row].ts <= ts) names->dated.items[row] = seen;
}

// The field numbers of one kind of message about a thread.
typedef struct {
  uint32_t pid, tid, name;
} ThreadFields;

static void add_thread(Builder *builder, Names *names, NameSource source, Text message,
                       ThreadFields fields) {
  Task *task = builder->task;
  uint32_t pid = number_in(task, message, fields.pid), tid = number_in(task, message, fields.tid);
  if (pid && pid != NONE) int_map_set(task, &names->thread_pids, tid, pid);
  set_name(builder, &names->threads[source], int_map_pair(pid, tid),
           text_in(task, message, fields.name));
}

static void add_tree_process(Builder *builder, Names *names, Text message, int64_t ts) {
  enum { PID = 1, COMMAND_LINE = 3, UID = 5, COMMAND_IS_COMM = 9 };
  Task *task = builder->task;
  uint32_t pid = number_in(task, message, PID);
  Text name = text_in(task, message, COMMAND_LINE);
  if (number_in(task, message, COMMAND_IS_COMM))
    set_name(builder, &names->threads[NAMED_BY_TREE], int_map_pair(pid, pid), name);
  size_t arguments = 0;
  for (ProtoField field; next_field(task, &message, &field);) {
    arguments += field.tag == BYTES_TAG(COMMAND_LINE);
    if (field.tag == VARINT_TAG(UID))
      int_map_set(task, &names->process_apps, pid, (uint32_t)field.value % APPS_PER_USER);
  }
  // A program that rewrote its command line has it all in one argument.
  if (arguments == 1 && name.size) name = text_split(&name, ' ');
  observe_process(builder, names, pid, name, ts);
}

static void add_tree(Builder *builder, Names *names, Text message, int64_t ts,
                     ThreadFields thread_fields) {
  for (ProtoField field; next_field(builder->task, &message, &field);) {
    if (field.tag == BYTES_TAG(TREE_PROCESS)) add_tree_process(builder, names, field.bytes, ts);
    if (field.tag == BYTES_TAG(TREE_THREAD))
      add_thread(builder, names, NAMED_BY_TREE, field.bytes, thread_fields);
  }
}

static void add_descriptors(Builder *builder, Names *names, Text process, Text thread) {
  enum { PID = 1, COMMAND_LINE, PROCESS_NAME = 6 };
  Task *task = builder->task;
  Text name = text_in(task, process, PROCESS_NAME);
  set_name(builder, &names->declared_processes, number_in(task, process, PID),
           name.size ? name : text_in(task, process, COMMAND_LINE));
  add_thread(builder, names, NAMED_BY_DESCRIPTOR, thread,
             (ThreadFields){.pid = 1, .tid = 2, .name = 5});
}

static void add_packages(Builder *builder, Names *names, Text message) {
  enum { PACKAGE = 1, PACKAGE_NAME = 1, PACKAGE_UID = 2 };
  Task *task = builder->task;
  for (ProtoField field; next_field(task, &message, &field);) {
    if (field.tag != BYTES_TAG(PACKAGE)) continue;
    uint32_t app = number_in(task, field.bytes, PACKAGE_UID);
    if (int_map_get(&names->app_packages, app) == NONE)
      set_name(builder, &names->app_packages, app, text_in(task, field.bytes, PACKAGE_NAME));
  }
}

static void add_ftrace_event(Builder *builder, Names *names, Text event) {
  enum { TIMESTAMP = 1, SCHED_SWITCH = 4, TASK_NEWTASK = 235, TASK_RENAME };
  static const struct {
    uint32_t event, tid, name;
  } NAMING_EVENTS[] = {
      {SCHED_SWITCH, 2, 1}, {SCHED_SWITCH, 6, 5}, {TASK_NEWTASK, 1, 2}, {TASK_RENAME, 1, 3}};
  Task *task = builder->task;
  Text rest = event;
  for (ProtoField field; next_field(task, &rest, &field);) {
    for (size_t i = 0; i < COUNT_OF(NAMING_EVENTS); i++) {
      if (field.tag != BYTES_TAG(NAMING_EVENTS[i].event)) continue;
      uint32_t tid = number_in(task, field.bytes, NAMING_EVENTS[i].tid);
      Text name = text_in(task, field.bytes, NAMING_EVENTS[i].name);
      set_name(builder, &names->threads[NAMED_BY_FTRACE], tid, name);
      if (NAMING_EVENTS[i].event != TASK_RENAME) continue;
      observe_process(builder, names, tid, name,
                      (int64_t)find(task, event, VARINT_TAG(TIMESTAMP)).value);
      return;
    }
  }
}

// Context switches as packed columns, whose names are indices into a table.
static void add_compact_switches(Builder *builder, Names *names, Text message) {
  enum { NEXT_TID = 3, NAME_TABLE = 5, NEXT_NAME = 6 };
  Task *task = builder->task;
  Text tids = text_in(task, message, NEXT_TID), indices = text_in(task, message, NEXT_NAME);
  Indices table = {0};
  for (ProtoField field; next_field(task, &message, &field);)
    if (field.tag == BYTES_TAG(NAME_TABLE) &&
        !VECTOR_PUSH(task, &table, builder_string(builder, field.bytes)))
      break;
  for (uint64_t tid, index;
       proto_take_varint(&tids, &tid) && proto_take_varint(&indices, &index) && task_tick(task, 1);)
    if (index < table.count)
      int_map_set(task, &names->threads[NAMED_BY_FTRACE], (uint32_t)tid, table.items[index]);
  memory_free(table.items);
}

static void add_ftrace(Builder *builder, Names *names, Text bundle) {
  enum { EVENT = 2, COMPACT_SWITCHES = 4 };
  for (ProtoField field; next_field(builder->task, &bundle, &field);) {
    if (field.tag == BYTES_TAG(EVENT)) add_ftrace_event(builder, names, field.bytes);
    if (field.tag == BYTES_TAG(COMPACT_SWITCHES)) add_compact_switches(builder, names, field.bytes);
  }
}

bool names_add(Builder *builder, Names *names, const ProtoField *field, int64_t ts) {
  enum { TRACK_PROCESS = 3, TRACK_THREAD };
  Task *task = builder->task;
  switch (field->tag) {
  case BYTES_TAG(PACKET_PROCESS_TREE):
    add_tree(builder, names, field->bytes, ts, (ThreadFields){.tid = 1, .name = 2, .pid = 3});
    break;
  case BYTES_TAG(PACKET_KERNEL_PROCESS_TREE):
    add_tree(builder, names, field->bytes, ts, (ThreadFields){.tid = 1, .pid = 2, .name = 3});
    break;
  case BYTES_TAG(PACKET_PROCESS_DESCRIPTOR):
    add_descriptors(builder, names, field->bytes, TEXT(""));
    break;
  case BYTES_TAG(PACKET_THREAD_DESCRIPTOR):
    add_descriptors(builder, names, TEXT(""), field->bytes);
    break;
  case BYTES_TAG(PACKET_TRACK_DESCRIPTOR):
    add_descriptors(builder, names, text_in(task, field->bytes, TRACK_PROCESS),
                    text_in(task, field->bytes, TRACK_THREAD));
    break;
  case BYTES_TAG(PACKET_PACKAGES): add_packages(builder, names, field->bytes); break;
  case BYTES_TAG(PACKET_FTRACE): add_ftrace(builder, names, field->bytes); break;
  default: break;
  }
  return task_ok(task);
}

static StringId thread_name(const Names *names, uint32_t pid, uint32_t tid) {
  for (size_t source = NAME_SOURCES; source--;) {
    uint32_t name = int_map_get(&names->threads[source],
                                int_map_pair(source == NAMED_BY_FTRACE ? 0 : pid, tid));
    if (name != NONE) return name;
  }
  return NO_STRING;
}

static StringId process_name(const Names *names, uint32_t pid) {
  uint32_t declared = int_map_get(&names->declared_processes, pid);
  uint32_t observed = int_map_get(&names->observed_processes, pid);
  if (declared != NONE) return declared;
  return observed == NONE ? NO_STRING : names->dated.items[observed].name;
}

bool names_apply(Builder *builder, const Names *names) {
  Profile *profile = builder->profile;
  for (size_t i = 1; i < profile->threads.count && task_tick(builder->task, 1); i++) {
    Thread *thread = &profile->threads.items[i];
    if (thread->tid == NO_NUMBER) continue;
    uint32_t tid = (uint32_t)thread->tid, pid = int_map_get(&names->thread_pids, tid);
    if (!thread->process && pid != NONE) thread->process = builder_process(builder, pid, NO_STRING);
    if (!task_ok(builder->task)) return false;
    pid = thread->process ? (uint32_t)profile->processes.items[thread->process].pid : 0;
    thread->name = thread_name(names, pid, tid);
  }
  for (size_t i = 1; i < profile->processes.count && task_tick(builder->task, 1); i++) {
    Process *process = &profile->processes.items[i];
    process->name = process_name(names, (uint32_t)process->pid);
  }
  return task_ok(builder->task);
}

StringId names_package(const Profile *profile, const Names *names, const Process *process) {
  if (process->pid == NO_NUMBER) return NO_STRING;
  uint32_t app = int_map_get(&names->process_apps, (uint32_t)process->pid);
  uint32_t package = app == NONE ? NONE : int_map_get(&names->app_packages, app);
  if (package != NONE) return package;
  // An app's processes are named PACKAGE or PACKAGE:ROLE.
  Text name = profile_text(profile, process->name);
  return name.size ? pool_find(&profile->strings, text_split(&name, ':')) : NO_STRING;
}

void names_free(Names *names) {
  for (size_t source = 0; source < NAME_SOURCES; source++) int_map_free(&names->threads[source]);
  int_map_free(&names->declared_processes);
  int_map_free(&names->observed_processes);
  memory_free(names->dated.items);
  int_map_free(&names->thread_pids);
  int_map_free(&names->process_apps);
  int_map_free(&names->app_packages);
}
