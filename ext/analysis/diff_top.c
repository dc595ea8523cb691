#include "analysis/diff_top.h"

#include <math.h>

#include "base/sort.h"

DiffValues diff_top_values(const DiffTop *top, uint32_t function) {
  const FunctionTotals *base = &top->totals[SIDE_BASE][function];
  const FunctionTotals *target = &top->totals[SIDE_TARGET][function];
  return (DiffValues){
      {base->self, target->self},
      {base->cumulative, target->cumulative},
      diff_status((Change){base->cumulative_magnitude, target->cumulative_magnitude})};
}

static int compare_sizes(const Diff *diff, Change a, Change b) {
  double left = fabs(change_delta(diff, a)), right = fabs(change_delta(diff, b));
  return (left < right) - (left > right);
}

static int compare_changes(const void *context, uint32_t a, uint32_t b) {
  const DiffTop *top = context;
  const Function *functions = top->diff->functions.items;
  DiffValues left = diff_top_values(top, a), right = diff_top_values(top, b);
  int order = compare_sizes(top->diff, left.self, right.self);
  if (!order) order = compare_sizes(top->diff, left.cumulative, right.cumulative);
  if (!order) order = text_compare(functions[a].name, functions[b].name);
  return order ? order : text_compare(functions[a].map_name, functions[b].map_name);
}

bool diff_top_build(Task *task, const Diff *diff, const Filters *filters, DiffTop *top) {
  *top = (DiffTop){.diff = diff};
  for (Side side = SIDE_BASE; side < SIDE_COUNT; side++) {
    top->totals[side] = top_totals(task, &diff->sides[side], filters);
    if (!top->totals[side]) return false;
  }
  for (uint32_t i = 0; i < diff->functions.count && task_tick(task, 1); i++)
    if (top->totals[SIDE_BASE][i].cumulative_magnitude ||
        top->totals[SIDE_TARGET][i].cumulative_magnitude)
      (void)VECTOR_PUSH(task, &top->order, i);
  return task_ok(task) &&
         sort_indices(task, top->order.items, top->order.count, compare_changes, top);
}

void diff_top_free(DiffTop *top) {
  for (Side side = SIDE_BASE; side < SIDE_COUNT; side++) memory_free(top->totals[side]);
  memory_free(top->order.items);
  *top = (DiffTop){0};
}

bool diff_top_z_score(const DiffTop *top, uint32_t function, double *z_score) {
  double hits[SIDE_COUNT], trials[SIDE_COUNT];
  for (Side side = SIDE_BASE; side < SIDE_COUNT; side++) {
    const Weighed *weighed = &top->diff->sides[side];
    int64_t count = top->totals[side][function].self_count;
    if (weighed->total_count <= 0 || count < 0 || count > weighed->total_count) return false;
    double scale = (double)power_of_ten(weighed->count_decimals);
    hits[side] = (double)count / scale;
    trials[side] = (double)weighed->total_count / scale;
  }
  double pooled = (hits[SIDE_BASE] + hits[SIDE_TARGET]) / (trials[SIDE_BASE] + trials[SIDE_TARGET]);
  double variance = pooled * (1 - pooled) * (1 / trials[SIDE_BASE] + 1 / trials[SIDE_TARGET]);
  double growth = hits[SIDE_TARGET] / trials[SIDE_TARGET] - hits[SIDE_BASE] / trials[SIDE_BASE];
  *z_score = variance > 0 ? growth / sqrt(variance) : 0;
  return true;
}
