#include "analysis/weighed.h"

#include "model/metrics.h"

// Gives every node a value, the new ones 0.
static bool cover_nodes(Task *task, Numbers *values, size_t count) {
  if (!VECTOR_RESERVE(task, values, count + 1)) return false;
  memset(values->items + values->count, 0, (count - values->count) * sizeof *values->items);
  values->count = count;
  return true;
}

static bool weigh_leaves(Task *task, Shaped *shaped, const Selected *selected, uint32_t metric,
                         Numbers *values) {
  const Leaves *leaves = call_tree_leaves(task, shaped->tree, shaped->profile, selected->series);
  int64_t *sums = leaves ? tally_leaves(task, shaped->profile, leaves, selected, metric) : NULL;
  if (sums && cover_nodes(task, values, shaped->nodes->count))
    for (size_t leaf = 0; leaf < leaves->node_of_leaf.count; leaf++)
      values->items[leaves->node_of_leaf.items[leaf]] = sums[leaf];
  memory_free(sums);
  return task_ok(task);
}

static bool weigh_groups(Task *task, Shaped *shaped, const Selected *selected, uint32_t metric,
                         Numbers *values) {
  const Series *series = &shaped->profile->series.items[selected->series];
  for (size_t row = selected->begin; row < selected->end && task_tick(task, 1); row++) {
    if (!selected_takes(selected, series->origin[row])) continue;
    uint32_t node = shaped_node(task, shaped, series->origin[row], series->callsite[row]);
    if (node != NONE && (node < values->count || cover_nodes(task, values, shaped->nodes->count)))
      task_add(task, &values->items[node],
               metric_value(&shaped->profile->metrics.items[metric], row));
  }
  return task_ok(task) && cover_nodes(task, values, shaped->nodes->count);
}

static bool weigh_metric(Task *task, Shaped *shaped, const Selected *selected, uint32_t metric,
                         Numbers *values, int64_t *total, int64_t *magnitude) {
  if (!(shaped->group_of_origin ? weigh_groups : weigh_leaves)(task, shaped, selected, metric,
                                                               values))
    return false;
  for (size_t node = 0; node < values->count; node++) {
    if (!values->items[node]) continue;
    if (!tally_magnitude(task, magnitude, values->items[node])) return false;
    *total += values->items[node];
  }
  return true;
}

bool weigh_profile(Task *task, IndexedProfile *indexed, const Selection *selection,
                   const Shape *shape, bool with_counts, Weighed *weighed) {
  const Profile *profile = indexed->profile;
  *weighed = (Weighed){.metric = select_metric(task, profile, selection->metric)};
  if (weighed->metric == NONE) return false;
  const Metric *metric = &profile->metrics.items[weighed->metric];
  weighed->decimals = metric->decimals;
  uint32_t count = with_counts ? metric_count_of(profile, weighed->metric) : NONE;
  Selected selected;
  if (select_metric_samples(task, profile, weighed->metric, selection, &selected) &&
      shaped_start(task, indexed, shape, &weighed->shaped) &&
      weigh_metric(task, &weighed->shaped, &selected, weighed->metric, &weighed->self,
                   &weighed->total, &weighed->magnitude) &&
      count != NONE) {
    weighed->count_decimals = profile->metrics.items[count].decimals;
    weigh_metric(task, &weighed->shaped, &selected, count, &weighed->counts, &weighed->total_count,
                 &(int64_t){0});
  }
  selected_free(&selected);
  return task_ok(task);
}

bool weighed_view(Task *task, const Weighed *weighed, const Filters *filters, const ViewSpec *spec,
                  View *view) {
  Forest forest = shaped_forest(&weighed->shaped);
  return view_build(task, &forest, &(Amounts){.integers = weighed->self.items}, 1, filters, spec,
                    view);
}

void weighed_free(Weighed *weighed) {
  shaped_free(&weighed->shaped);
  VECTOR_FREE(&weighed->self);
  VECTOR_FREE(&weighed->counts);
}
