// Several profilers can sample one thread at once: tracing, console.profile(), and the page's own.
// Each moment then counts once, for the best ranked of them, and of equals for the first to start.
#pragma once

#include "base/memory.h"

// One profile. Without samples, `first` is above `last` and it has no rivals.
typedef struct {
  int64_t first, last; // the times of its samples
  uint32_t thread, rank;

  int64_t equals_last;             // of those of its rank that started before it
  size_t first_better, end_better; // the run of Rivalry.firsts and .lasts that outranks it
} Rival;

typedef struct {
  VECTOR(Rival) rivals;
  Numbers firsts, lasts; // each run ascends
  bool has_overlap;
} Rivalry;

// Call it once `rivals` has all profiles. There must be few ranks.
void rivalry_settle(Task *task, Rivalry *rivalry);
// Whether a rival's sample counts. If so, *duration ends where a better rival starts.
bool rivalry_admits(const Rivalry *rivalry, uint32_t index, int64_t ts, int64_t *duration);
void rivalry_free(Rivalry *rivalry);
