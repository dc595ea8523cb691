// When the kernel gave each pid or tid to another task. A trace may say so long after the samples,
// or long before, so this is gathered first and asked afterwards.
#pragma once

#include "formats/perfetto/clocks.h"
#include "model/profile.h"

// Pids and tids are one set of numbers, and each machine has its own.
typedef struct {
  uint32_t machine, number;
} TaskId;

typedef struct {
  TaskId id;
  Moment moment; // the first of the next life
  bool is_end;   // a task has ended, and none is known to have begun
} LifeChange;

// Zeroed, every id has one life.
typedef struct {
  VECTOR(LifeChange) changes;
  IntMap changed_ids; // a set
} Lives;

typedef struct {
  uint32_t number; // differs between the lives of an id
  TimeRange times;
  bool follows_end;
} Life;

bool lives_add(Task *task, Lives *lives, LifeChange change);
bool lives_have_change(const Lives *lives, TaskId id);
// Call once, after the last change and before the first lives_find.
bool lives_settle(Task *task, Lives *lives, const Clocks *clocks);
Life lives_find(const Lives *lives, TaskId id, int64_t ts);
void lives_free(Lives *lives);
