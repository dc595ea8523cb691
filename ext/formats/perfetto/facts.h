// What a trace says about a process or thread, and when. Of each kind of fact, the latest within a
// task's life stands for all of that life.
#pragma once

#include "formats/perfetto/lives.h"

// The values are strings of the builder unless noted.
typedef enum {
  // In rising order of trust.
  THREAD_NAME_BY_FTRACE,
  THREAD_NAME_BY_TREE,
  THREAD_NAME_BY_DESCRIPTOR,
  THREAD_PID, // a number
  // A process is renamed with its main thread, as by exec, unless it has declared a name.
  PROCESS_NAME_OBSERVED,
  PROCESS_NAME_DECLARED,
  PROCESS_NAME_BY_DEFAULT, // a descriptor that gives only its command
  PROCESS_COMMAND_LINE,
  PROCESS_APP // Android's app id
} FactKind;

typedef struct {
  uint32_t kind;
  TaskId id;
  uint32_t pid; // of a thread that is named with its process; else 0
} FactKey;

typedef struct {
  FactKey key;
  uint32_t value, clock;
  TimeRange times; // when it was first and last said
} Fact;

typedef struct {
  int64_t ts;
  uint32_t value;
} DatedValue;

// Zeroed, it knows nothing.
typedef struct {
  Lives lives;
  VECTOR(Fact) said;
  IntMap last_switches;      // rows of `said`, by machine and tid
  Pool keys;                 // of a fact and the lives that it is about
  VECTOR(DatedValue) latest; // by the key's id - 1
} Facts;

bool facts_add(Task *task, Facts *facts, FactKey key, uint32_t value, Moment moment);
// A thread's name at a context switch. Those are many, and seldom news.
bool facts_add_switch(Task *task, Facts *facts, TaskId id, StringId name, Moment moment);
// Call once, after the last fact and before the first facts_find.
bool facts_settle(Task *task, Facts *facts, const Clocks *clocks);
// The value for the task that had the id at that time, or NONE.
uint32_t facts_find(const Facts *facts, FactKey key, int64_t ts);
void facts_free(Facts *facts);
