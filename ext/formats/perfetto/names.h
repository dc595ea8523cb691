// What a trace says about processes and threads, which may be long after their samples.
#pragma once

#include "io/protobuf.h"
#include "model/builder.h"

// In rising order of trust.
typedef enum { NAMED_BY_FTRACE, NAMED_BY_TREE, NAMED_BY_DESCRIPTOR, NAME_SOURCES } NameSource;

typedef struct {
  int64_t ts;
  StringId name;
} DatedName;

// Zeroed, it knows nothing. Values are strings of the builder unless noted.
typedef struct {
  IntMap declared_processes; // by pid
  // A process is renamed with its main thread, as by exec. The latest name by pid: a row of
  // `dated`.
  IntMap observed_processes;
  VECTOR(DatedName) dated;
  IntMap threads[NAME_SOURCES]; // by pid and tid; ftrace knows no pid, and has 0
  IntMap thread_pids;           // pids by tid
  IntMap process_apps;          // Android's app ids by pid
  IntMap app_packages;          // by app id
} Names;

// Takes what it can use from any field of a packet of that time. Damage there loses names at worst,
// so it is passed over.
bool names_add(Builder *builder, Names *names, const ProtoField *field, int64_t ts);
// Names the profile's processes and threads.
bool names_apply(Builder *builder, const Names *names);
// The Android package that a process runs, as far as it can be told; else NO_STRING.
StringId names_package(const Profile *profile, const Names *names, const Process *process);
void names_free(Names *names);
