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
  // The part of `cumulative` in which a function of the same name from another library is further
  // out. Without it, the rows of one name add up to that name's cumulative value.
  int64_t shadowed;
  uint32_t number; // in the tree that the top was built from
} TopRow;

// The weight that passes from one name straight to another. Each is given as its first row. A
// recursive caller counts where it is innermost, so its self value and all its calls add up to its
// cumulative value.
typedef struct {
  uint32_t caller, callee;
  int64_t value;
} TopCall;

// A top lists the calls that have at least one part in so many of the whole weight.
enum { TOP_CALL_RESOLUTION = 512 };

// Zeroed, it is empty.
typedef struct {
  TopRow *rows;
  size_t count;
  VECTOR(TopCall) calls; // by caller, then callee. See top_build_with_calls
  Text metric, unit;
  bool is_estimated; // see ESTIMATE_KEY
  int64_t magnitude; // what percentages are of
  unsigned decimals, count_decimals;
  bool has_counts;
  uint32_t rules; // see TOP_RULES
  Pool strings;   // the texts of a top that was unpacked; otherwise they are borrowed from a tree
} Top;

static inline void top_free(Top *top) {
  memory_free(top->rows);
  VECTOR_FREE(&top->calls);
  pool_free(&top->strings);
  *top = (Top){0};
}
