// A tree while it grows from a flow, callers first.
#pragma once

#include "formats/call_graph/flow.h"

// Weight that has come to a function along one stack.
typedef struct {
  int64_t weight;
  uint32_t callsite; // of the caller; NONE at the root
} Piece;

typedef VECTOR(Piece) Pieces;

typedef struct {
  Task *task;
  const Flow *flow;
  Pieces *arrived;  // by function
  uint32_t *frames; // by site, then by function; NONE until needed

  // A share is split in proportion only while its parts have this weight. Smaller ones are handed
  // on whole, which keeps every total and adds few stacks.
  int64_t grain;
  size_t steps, budget; // past the budget, cumulative values are given up for size
  bool was_cut;
} Growth;

static inline bool growth_is_over_budget(const Growth *growth) {
  return growth->steps > growth->budget;
}

// The callsite of a function below `parent`: at a site, or for NONE at no particular one.
uint32_t growth_step(Growth *growth, uint32_t parent, uint32_t function, uint32_t site);
