// Gives samples their origins. While a trace is read, each pid and tid of a machine is taken for
// one task. Once all is known, those that the kernel used again are split by time.
#pragma once

#include "formats/perfetto/names.h"
#include "formats/perfetto/packets.h"

// All that a row says about its origin.
typedef struct {
  Place place;
  uint32_t machine, session;
  StringId labels, cpu_mode, unwind_error;
} Context;

typedef struct {
  Context context;
  uint32_t origin; // 0 in a free entry
} RecentContext;

typedef struct {
  Context context;
  Moment first_seen;
  TimeRange summed; // the times of its rows that were added up without them
  // The last answer of origins_at, and the times that it holds for.
  uint32_t settled;
  TimeRange settled_times;
} EarlyOrigin;

enum { RECENT_CONTEXTS = 4096 };

// Start with `builder`, `names` and `recent` set.
typedef struct {
  Builder *builder;
  const Names *names;
  RecentContext *recent;     // by a hash of the context; faster than asking the builder
  VECTOR(EarlyOrigin) early; // by origin
  Pool life_keys;            // of a process or a thread in one life
  Indices life_rows;         // by the key's id - 1
  IntMap taken_rows;         // the processes and threads that stand for some life already
  IntMap packages;           // the Android package that a process runs, by its row
} Origins;

uint32_t origins_add(Origins *origins, const Context *context, Moment moment);

static inline uint32_t origins_of(Origins *origins, const Context *context, Moment moment) {
  Place place = context->place;
  uint32_t mixed = place.pid + place.cpu * 0x9e3779b9U +
                   (context->cpu_mode + context->session * 31) * 0x85ebca6bU;
  RecentContext *recent =
      &origins->recent[int_map_hash(int_map_pair(mixed, place.tid)) % RECENT_CONTEXTS];
  if (!recent->origin || memcmp(&recent->context, context, sizeof *context) != 0)
    *recent = (RecentContext){*context, origins_add(origins, context, moment)};
  return recent->origin;
}

// Whether the trace has said so far that its process or thread begins or ends.
bool origins_may_split(const Origins *origins, uint32_t origin);
// Notes a row that is about to lose its time.
void origins_note_summed(Origins *origins, uint32_t origin, int64_t ts);

// Names the processes and threads, and moves each row to the ones that lived at its time. Call once
// the facts are settled.
bool origins_settle(Origins *origins, const Clocks *clocks);
// After that, what an origin from origins_of stands for at this time. NONE on failure.
uint32_t origins_at(Origins *origins, uint32_t origin, int64_t ts);
// Call last, to number the processes that share a pid.
bool origins_finish(Origins *origins);
void origins_free(Origins *origins);
