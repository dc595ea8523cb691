#include "query/calls/weighted_tree.h"

#include "model/metrics.h"

// Gives every node a value, the new ones 0.
static bool cover_nodes(Task *task, Numbers *values, size_t count) {
  if (!VECTOR_RESERVE(task, values, count + 1)) return false;
  memset(values->items + values->count, 0, (count - values->count) * sizeof *values->items);
  values->count = count;
  return true;
}

static bool weigh_leaves(Task *task, ShapedTree *shaped, const Selected *selected, uint32_t metric,
                         Numbers *values) {
  Leaves *leaves = call_tree_leaves(
      task, shaped->tree, &shaped->profile->series.items[selected->series], selected->series);
  int64_t *sums = leaves ? tally_leaves(task, shaped->profile, leaves, selected, metric) : NULL;
  if (sums && cover_nodes(task, values, shaped->nodes->count))
    for (size_t leaf = 0; leaf < leaves->node_of_leaf.count; leaf++)
      values->items[leaves->node_of_leaf.items[leaf]] = sums[leaf];
  memory_free(sums);
  return task_ok(task);
}

static bool weigh_groups(Task *task, ShapedTree *shaped, const Selected *selected, uint32_t metric,
                         Numbers *values) {
  const Series *series = &shaped->profile->series.items[selected->series];
  for (size_t row = selected->begin; row < selected->end && task_tick(task, 1); row++) {
    if (!selected_takes(selected, series->origin[row])) continue;
    uint32_t node = shaped_tree_node(task, shaped, series->origin[row], series->callsite[row]);
    if (node != NONE && (node < values->count || cover_nodes(task, values, shaped->nodes->count)))
      task_add(task, &values->items[node],
               metric_value(&shaped->profile->metrics.items[metric], row));
  }
  return task_ok(task) && cover_nodes(task, values, shaped->nodes->count);
}

static bool weigh_metric(Task *task, ShapedTree *shaped, const Selected *selected, uint32_t metric,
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

bool weighted_tree_build(Task *task, IndexedProfile *indexed, const Selection *selection,
                         const Shape *shape, bool with_counts, WeightedTree *weighted) {
  const Profile *profile = indexed->profile;
  *weighted = (WeightedTree){.metric = select_metric(task, profile, selection->metric)};
  if (weighted->metric == NONE) return false;
  const Metric *metric = &profile->metrics.items[weighted->metric];
  weighted->decimals = metric->decimals;
  uint32_t count = with_counts ? metric_count_of(profile, weighted->metric) : NONE;
  Selected selected;
  if (select_metric_samples(task, profile, weighted->metric, selection, &selected) &&
      shaped_tree_start(task, indexed, shape, &weighted->shaped) &&
      weigh_metric(task, &weighted->shaped, &selected, weighted->metric, &weighted->self,
                   &weighted->total, &weighted->magnitude) &&
      count != NONE) {
    weighted->count_decimals = profile->metrics.items[count].decimals;
    weigh_metric(task, &weighted->shaped, &selected, count, &weighted->counts,
                 &weighted->total_count, &(int64_t){0});
  }
  selected_free(&selected);
  return task_ok(task);
}

bool weighted_tree_view(Task *task, const WeightedTree *weighted, const Filters *filters,
                        const ViewSpec *spec, View *view) {
  Forest forest = shaped_tree_forest(&weighted->shaped);
  return view_build(task, &forest, &(Amounts){.integers = weighted->self.items}, 1, filters, spec,
                    view);
}

void weighted_tree_free(WeightedTree *weighted) {
  shaped_tree_free(&weighted->shaped);
  VECTOR_FREE(&weighted->self);
  VECTOR_FREE(&weighted->counts);
}
