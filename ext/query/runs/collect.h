// Makes runs of tops. Functions that share a name become one.
#pragma once

#include "model/runs.h"
#include "query/calls/top_names.h"

// Zeroed, it has no runs.
typedef struct {
  Runs runs;
  bool has_weight; // so that the metric is settled: an empty profile may have any
  RunWeights weights;
  Indices new_name; // by row of a top, or by name of other runs
} Collector;

// The top is a stored one, or comes from top_build_with_calls.
bool collector_add(Task *task, Collector *collector, RunKey key, const Top *top,
                   Granularity granularity);
// Adds runs that are already made. They keep their keys unless `key` gives one for all.
bool collector_add_runs(Task *task, Collector *collector, const Runs *more, const RunKey *key);
void collector_free(Collector *collector);

// Fails unless these are the metric and the unit of the runs. `whose` and `other` are for the
// message, as in "the base has" and "the target has".
bool runs_check_metric(Task *task, const Runs *runs, const char *whose, Text metric, Text unit,
                       const char *other);
// Fails if no run has weight, as nothing can be said of such runs.
bool runs_check_weight(Task *task, const Runs *runs);
