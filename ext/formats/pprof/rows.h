// A profile's rows as pprof has them: without time or CPU, and so added up.
#pragma once

#include "model/profile.h"

typedef struct {
  uint32_t callsite, origin, series;
  uint32_t first_value; // of the series' metrics
} SummedRow;

typedef struct {
  VECTOR(SummedRow) rows;
  Numbers values;
  uint32_t *order; // of the rows: the call tree's, depth first
} SummedRows;

// Start with zeroes, and free them whatever happens.
bool summed_rows_collect(Task *task, const Profile *profile, SummedRows *summed);
void summed_rows_free(SummedRows *summed);
