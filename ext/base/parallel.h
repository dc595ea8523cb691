// Fork and join. Results must not depend on the number of parts.
#pragma once

#include "base/task.h"

enum { MOST_WORKERS = 8 };

// `task` is the part's own. Only part 0, on the calling thread, polls the host or may call it.
typedef void (*PartFunction)(Task *task, void *shared, unsigned part);

// How many parts to cut `units` of work into, so that each has at least `least_units`.
unsigned parallel_parts(const Task *task, size_t units, size_t least_units);
// The same for two different jobs: 2, or 1 if they are better done in turn.
static inline unsigned parallel_halves(const Task *task, size_t units, size_t least_units) {
  return parallel_parts(task, units, least_units) > 1 ? 2 : 1;
}

// Runs `parts` parts, at most MOST_WORKERS, and reports the error of the first that failed. A part
// that gets no thread runs after part 0, so part 0 may wait only for work that another has begun.
bool parallel_run(Task *task, unsigned parts, PartFunction function, void *shared);

// Gives the task the error of a part that has stopped working, if it has one. False after either's.
bool parallel_adopt_failure(Task *task, const Task *part);
