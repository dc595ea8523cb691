// The tree that experimental_flamegraph returns: every node, with Perfetto's four measures.
#pragma once

#include "analysis/tally.h"
#include "model/metrics.h"

typedef struct {
  uint32_t series;
  int64_t earliest, latest; // both included
  const Numbers *upids;     // NULL for all processes
  Text focus;               // empty for none
} ExperimentalQuery;

typedef struct {
  size_t count;
  const CallTree *tree;
  const uint32_t *parent;                               // by row
  uint32_t *node_of_row, *row_of_node, *focused_parent; // NULL without focus, when rows are nodes
  // By HeapRole and row; NULL for zeros. CPU samples fill HEAP_COUNT alone.
  int64_t *self[NOT_HEAP], *cumulative[NOT_HEAP];

  Selected selected;
  uint32_t *last_sample; // by row; made on demand
} ExperimentalTree;

// Call experimental_free whatever happens.
bool experimental_build(Task *task, IndexedProfile *indexed, const ExperimentalQuery *query,
                        ExperimentalTree *result);
// The time of the row's latest selected sample, or NO_NUMBER.
int64_t experimental_latest(Task *task, IndexedProfile *indexed, ExperimentalTree *result,
                            size_t row);
void experimental_free(ExperimentalTree *result);
