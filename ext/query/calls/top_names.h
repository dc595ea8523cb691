// What a top says of names, as opposed to functions: for results that match by name alone.
#pragma once

#include "query/calls/weighted_tree.h"

// As top_build, and fills in the calls and the rows' `shadowed`.
bool top_build_with_calls(Task *task, const WeightedTree *weighted, const Filters *filters,
                          Top *top);

// The function's name, with its file's name and line or its address at those granularities.
// It may lie in `room`, whose contents it replaces.
Text top_name(Buffer *room, Function function, Granularity granularity);
