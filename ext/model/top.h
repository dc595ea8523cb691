// Functions ranked by their weight: the rows of flamegraph_top. query/calls/top.h works them out,
// and a packed profile carries those of its default metric.
#pragma once

#include "model/profile.h"

// A function under the name that users see.
// A text that is not known has NULL data. Line and address tell functions apart only at those
// granularities. Otherwise the line is the lowest seen, and the address 0.
typedef struct {
  Text name, map_name, source_file;
  int64_t line;
  uint64_t address;
  uint32_t column, start_line; // those that came with the line; a stored top has neither
} Function;

typedef struct {
  Function function;
  int64_t self, cumulative, self_count;
} TopRow;

// Zeroed, it is empty.
typedef struct {
  TopRow *rows;
  size_t count;
  int64_t magnitude; // what percentages are of
  unsigned decimals, count_decimals;
  bool has_counts;
  uint32_t rules; // see TOP_RULES
  Pool strings;   // the texts of a top that was unpacked; otherwise they are borrowed from a tree
} Top;

static inline void top_free(Top *top) {
  memory_free(top->rows);
  pool_free(&top->strings);
  *top = (Top){0};
}
