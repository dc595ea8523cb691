#pragma once

#include "formats/call_graph/graph.h"

// Gives the builder a series of stacks for each metric, in which every function has the graph's
// self and cumulative values. Where it cannot have the latter, a problem says so.
bool graph_estimate_stacks(Builder *builder, const CallGraph *graph);
