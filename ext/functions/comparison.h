// What every function that compares two profiles begins with.
#pragma once

#include "functions/source.h"
#include "query/compare/diff.h"
#include "sqlite/values.h"

typedef struct {
  Options options;
  IndexedProfile *sources[SIDE_COUNT];
  WeightedTree weighted[SIDE_COUNT]; // each on its own tree
  Diff diff;
} Comparison;

// `arguments` are the base, the target and the options, which take OPTIONS_DIFF beside `groups`.
// The comparison must not move. Call comparison_close whatever happens.
bool comparison_open(Call *call, sqlite3_value **arguments, unsigned groups, bool with_counts,
                     Comparison *comparison);
void comparison_close(Comparison *comparison);

static inline const Profile *comparison_profile(const Comparison *comparison, Side side) {
  return comparison->sources[side]->profile;
}

#define COMPARISON_COLUMNS                                                                         \
  "base_self NUMERIC, base_cumulative NUMERIC, self_value NUMERIC, cumulative_value NUMERIC, "     \
  "delta_self NUMERIC, delta_cumulative NUMERIC, status TEXT"
enum { COMPARISON_COLUMN_COUNT = 7 };

// `offset` counts from the column `base_self`.
Cell comparison_cell(Task *task, const Diff *diff, DiffValues values, int offset);

// What tells functions of one name apart at the finer granularities.
#define PLACE_COLUMNS "source_file TEXT HIDDEN, line_number INTEGER HIDDEN, address INTEGER HIDDEN"
// `offset` counts from the column `source_file`.
Cell place_cell(const Function *function, int offset);
