#include "query/runs/collect.h"

#include <stdlib.h>

bool runs_check_metric(Task *task, const Runs *runs, const char *whose, Text metric, Text unit,
                       const char *other) {
  return (text_equals(runs->metric, metric) && text_equals(runs->unit, unit)) ||
         task_fail(
             task,
             "unlike metrics: %s '%.*s' in %.*s, and %s '%.*s' in %.*s. Choose one that all "
             "have with the option 'metric', or name bare weights with 'as_metric' and 'unit'",
             whose, TEXT_SHOWN(runs->metric), TEXT_SHOWN(runs->unit), other, TEXT_SHOWN(metric),
             TEXT_SHOWN(unit));
}

bool runs_check_weight(Task *task, const Runs *runs) {
  for (size_t i = 0; i < runs->all.count; i++)
    if (runs->all.items[i].size) return true;
  return task_fail(task, "every run is empty: it has no samples, or the options leave none");
}

static bool settle_metric(Task *task, Collector *collector, Text metric, Text unit,
                          bool has_weight) {
  Runs *runs = &collector->runs;
  if (collector->has_weight)
    return !has_weight ||
           runs_check_metric(task, runs, "earlier runs have", metric, unit, "this has");
  collector->has_weight = has_weight;
  runs->metric = runs_keep(task, runs, metric);
  runs->unit = runs_keep(task, runs, unit);
  return task_ok(task);
}

// A stored top may come from anywhere, so its sums are checked.
static bool add_row(Task *task, RunFunction *function, const TopRow *row, Run *run) {
  int64_t outermost = 0;
  if (row->self == INT64_MIN || __builtin_sub_overflow(row->cumulative, row->shadowed, &outermost))
    return task_overflow(task);
  return task_add(task, &function->self, row->self) &&
         task_add(task, &function->cumulative, outermost) &&
         task_add(task, &run->total, row->self) && task_add(task, &run->size, llabs(row->self)) &&
         task_add(task, &run->samples, row->self_count);
}

bool collector_add(Task *task, Collector *collector, RunKey key, const Top *top,
                   Granularity granularity) {
  Runs *runs = &collector->runs;
  RunWeights *weights = &collector->weights;
  if (!settle_metric(task, collector, top->metric, top->unit, top->magnitude) ||
      !VECTOR_RESERVE(task, &collector->new_name, top->count) ||
      !VECTOR_RESERVE(task, &weights->calls, top->calls.count))
    return false;
  runs->is_estimated |= top->is_estimated;
  weights->functions.count = weights->calls.count = 0;
  Run run = {.key = key, .decimals = top->decimals, .magnitude = top->magnitude};
  StringId *names = collector->new_name.items;
  Buffer room = {.task = task};
  for (size_t i = 0; i < top->count && task_tick(task, 1); i++) {
    names[i] = pool_intern(task, &runs->names, top_name(&room, top->rows[i].function, granularity));
    RunFunction *function = run_weights_find(task, weights, names[i]);
    if (function) add_row(task, function, &top->rows[i], &run);
  }
  buffer_free(&room);
  if (run.size > run.magnitude) task_fail(task, "its functions weigh more than the whole profile");
  if (!task_ok(task)) return false;
  for (size_t i = 0; i < top->calls.count; i++) {
    TopCall call = top->calls.items[i];
    weights->calls.items[weights->calls.count++] =
        (RunCall){names[call.caller], names[call.callee], call.value};
  }
  run.samples =
      top->has_counts && run.samples > 0 ? run.samples / power_of_ten(top->count_decimals) : 0;
  return runs_add(task, runs, run, weights);
}

bool collector_add_runs(Task *task, Collector *collector, const Runs *more, const RunKey *key) {
  RunWeights *weights = &collector->weights;
  if (!VECTOR_RESERVE(task, &collector->new_name, pool_id_limit(&more->names))) return false;
  StringId *names = collector->new_name.items;
  names[NO_STRING] = NO_STRING;
  for (StringId name = 1; name < pool_id_limit(&more->names) && task_tick(task, 1); name++)
    names[name] = pool_intern(task, &collector->runs.names, pool_text(&more->names, name));
  collector->runs.is_estimated |= more->is_estimated;
  for (size_t i = 0; i < more->all.count && task_ok(task); i++) {
    Run run = more->all.items[i];
    if (!settle_metric(task, collector, more->metric, more->unit, run.magnitude) ||
        !run_unpack(task, more, &more->all.items[i], weights))
      return false;
    for (size_t at = 0; at < weights->functions.count; at++)
      weights->functions.items[at].name = names[weights->functions.items[at].name];
    for (size_t at = 0; at < weights->calls.count; at++) {
      RunCall *call = &weights->calls.items[at];
      *call = (RunCall){names[call->caller], names[call->callee], call->value};
    }
    if (key) run.key = *key;
    runs_add(task, &collector->runs, run, weights);
  }
  return task_ok(task);
}

void collector_free(Collector *collector) {
  runs_free(&collector->runs);
  run_weights_free(&collector->weights);
  VECTOR_FREE(&collector->new_name);
}
