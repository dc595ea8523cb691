// Brings a trace's clocks to its primary one, through the snapshots that read several at once.
#pragma once

#include "base/int_map.h"
#include "base/text.h"

enum { TRACE_CLOCK = 0, MONOTONIC_CLOCK = 3, MONOTONIC_COARSE_CLOCK, BOOTTIME_CLOCK = 6 };

// Where a packet comes from. Clock ids 64 to 127 belong to a sequence, the others to a machine.
typedef struct {
  uint32_t sequence, machine;
} ClockScope;

typedef struct {
  uint32_t id;
  bool is_incremental; // a time stamp is the difference from the one before
  uint64_t unit_ns, last_ns;
  uint64_t ahead_ns;           // of the same clock on the machine that recorded the trace
  uint32_t target;             // the clock that it is converted to, or NONE
  Numbers times, target_times; // both at each snapshot
} Clock;

// Zeroed, it knows no snapshot.
typedef struct {
  VECTOR(Clock) clocks;
  IntMap rows;         // by scope and id
  uint32_t primary_id; // 0 until a snapshot names it
  bool has_snapshots;
  IntMap synced_machines; // a set
} Clocks;

// Nanoseconds on one clock: a row of `clocks`, or NONE for the primary one.
typedef struct {
  int64_t ns;
  uint32_t clock;
} Moment;

bool clocks_add_snapshot(Task *task, Clocks *clocks, ClockScope scope, Text message);
// Adds a RemoteClockSync message, which relates another machine's clocks to the recording one's.
bool clocks_add_sync(Task *task, Clocks *clocks, ClockScope scope, Text message);
static inline bool clocks_await_sync(const Clocks *clocks, uint32_t machine) {
  return machine && int_map_get(&clocks->synced_machines, machine) == NONE;
}
// Call once for every time stamp, in order: an incremental clock moves on.
Moment clocks_read(Task *task, Clocks *clocks, ClockScope scope, uint32_t id, uint64_t stamp);
// False if the snapshots so far do not lead to the primary clock.
bool clocks_convert(const Clocks *clocks, Moment moment, int64_t *ns);
// On the primary clock if they do, else on its own.
static inline int64_t clocks_best_time(const Clocks *clocks, Moment moment) {
  int64_t ns = moment.ns;
  clocks_convert(clocks, moment, &ns);
  return ns;
}
void clocks_free(Clocks *clocks);
