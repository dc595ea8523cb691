// Compares paths from rows up to their roots, in time that does not grow with their length.
#pragma once

#include "base/memory.h"

// The rows of a path in runs of one length. Equal runs have equal names.
typedef struct {
  const uint32_t *name;  // by the run's first row
  const uint32_t *after; // the row that follows the run, or NONE
} Runs;

enum { RUN_GROWTH_BITS = 4, RUN_LEVELS = 8 };

typedef struct {
  Runs levels[RUN_LEVELS]; // runs of 1, 16, 256, ... rows; the first is borrowed
  unsigned level_count;
  uint32_t *length; // by row
} Paths;

// Parents come first. `starts` are the rows whose paths will be compared.
// Call paths_free whatever happens.
bool paths_index(Task *task, const uint32_t *parent, const uint32_t *frame, size_t count,
                 const Indices *starts, Paths *paths);
void paths_free(Paths *paths);

// How many frames the paths of two rows have in common at their start.
uint32_t paths_shared_length(const Paths *paths, uint32_t a, uint32_t b);
// The row that many steps nearer to the root.
uint32_t paths_climb(const Paths *paths, uint32_t row, uint32_t steps);
// Indices into `rows`, in the dictionary order of their paths. The caller frees them.
uint32_t *paths_sort(Task *task, const Paths *paths, const uint32_t *rows, size_t count);
