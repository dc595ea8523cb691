// A call graph without stacks, as callgrind, Xdebug and cProfile record it. A reader fills one in,
// and estimate.h makes stacks of it. As with the builder, an index is NONE on failure.
#pragma once

#include "model/builder.h"

typedef struct {
  Symbol symbol;
  uint32_t mapping, origin;
  uint32_t outer; // a function that is always on the stack when this one is, or NONE
} GraphFunction;

// A place in a function that has costs: its own, or those of its calls to one function from there.
typedef struct {
  uint32_t function; // NONE for calls from outside the recording
  uint32_t callee;   // NONE for the function's own costs
  StringId source_file;
  uint32_t line; // 0 if not known
} Site;

typedef struct {
  Text name, unit;
  Numbers costs;      // by site, 0 past the end. A call's includes all that the callee does
  Numbers cumulative; // by function, where the file states it; else empty
  // The calls' costs say only in what ratio the callers share a callee's.
  bool calls_are_ratios;
  int64_t rounding; // by how much the file's sums may be off without being wrong
} GraphMetric;

typedef struct {
  VECTOR(GraphFunction) functions;
  VECTOR(Site) sites;
  VECTOR(GraphMetric) metrics;
} CallGraph;

static inline int64_t graph_cost(const GraphMetric *metric, uint32_t site) {
  return site < metric->costs.count ? metric->costs.items[site] : 0;
}

static inline bool graph_add_cost(Task *task, GraphMetric *metric, uint32_t site, int64_t cost) {
  Numbers *costs = &metric->costs;
  if (site >= costs->count) {
    if (!VECTOR_RESERVE(task, costs, (size_t)site + 1)) return false;
    while (costs->count <= site) costs->items[costs->count++] = 0;
  }
  return task_add(task, &costs->items[site], cost);
}

static inline void graph_free(CallGraph *graph) {
  for (size_t i = 0; i < graph->metrics.count; i++) {
    memory_free(graph->metrics.items[i].costs.items);
    memory_free(graph->metrics.items[i].cumulative.items);
  }
  VECTOR_FREE(&graph->functions);
  VECTOR_FREE(&graph->sites);
  VECTOR_FREE(&graph->metrics);
}
