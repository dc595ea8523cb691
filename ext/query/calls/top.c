#include "query/calls/top.h"

#include "base/sort.h"
#include "base/trie.h"
#include "view/filter.h"

// By node: first its own values, then its subtree's. No sum here can overflow, as weighing has
// checked the sum of all absolute values.
typedef struct {
  int64_t value, magnitude;
} Weight;

static void add_self(const WeightedTree *weighted, const Filtered *filtered, Weight *weights,
                     FunctionTotals *totals) {
  const Trie *nodes = weighted->shaped.nodes;
  for (size_t node = 0; node < nodes->count; node++) {
    int64_t value = weighted->self.items[node];
    int64_t count = weighted->counts.items ? weighted->counts.items[node] : 0;
    if ((!value && !count) || !filtered->counts[node] || filtered->kept[node] == NONE) continue;
    uint32_t kept = filtered->kept[node];
    int64_t magnitude = value < 0 ? -value : value;
    weights[kept].value += value;
    weights[kept].magnitude += magnitude;
    FunctionTotals *function = &totals[nodes->key[kept]];
    function->self += value;
    function->self_magnitude += magnitude;
    function->self_count += count;
  }
}

// A function's cumulative value is that of its outermost nodes.
static void add_cumulative(const Trie *nodes, const Filtered *filtered, const Preorder *preorder,
                           Weight *weights, uint32_t *counted_until, FunctionTotals *totals) {
  for (size_t node = nodes->count; node--;) {
    if (nodes->parent[node] == NONE) continue;
    weights[nodes->parent[node]].value += weights[node].value;
    weights[nodes->parent[node]].magnitude += weights[node].magnitude;
  }
  for (uint32_t position = 0; position < nodes->count; position++) {
    uint32_t node = preorder->node[position], function = nodes->key[node];
    if (!weights[node].magnitude) {
      position += preorder->size[node] - 1;
    } else if (filtered->kept[node] == node && position >= counted_until[function]) {
      counted_until[function] = position + preorder->size[node];
      totals[function].cumulative += weights[node].value;
      totals[function].cumulative_magnitude += weights[node].magnitude;
    }
  }
}

FunctionTotals *top_totals(Task *task, const WeightedTree *weighted, const Filters *filters) {
  Forest forest = shaped_tree_forest(&weighted->shaped);
  FunctionTotals *totals = NEW(task, FunctionTotals, forest.frame_count);
  uint32_t *counted_until = NEW(task, uint32_t, forest.frame_count);
  Weight *weights = NEW(task, Weight, forest.count);
  Filtered filtered = {0};
  Preorder preorder = {0};
  if (totals && counted_until && weights && filter_forest(task, &forest, filters, &filtered) &&
      preorder_build(task, forest.parent, forest.count, &preorder)) {
    add_self(weighted, &filtered, weights, totals);
    add_cumulative(weighted->shaped.nodes, &filtered, &preorder, weights, counted_until, totals);
  }
  filtered_free(&filtered);
  preorder_free(&preorder);
  memory_free(counted_until);
  memory_free(weights);
  if (task_ok(task)) return totals;
  memory_free(totals);
  return NULL;
}

typedef struct {
  const Function *functions;
  const FunctionTotals *totals;
} Ranking;

static int compare_functions(const void *context, uint32_t a, uint32_t b) {
  const Ranking *ranking = context;
  const FunctionTotals *left = &ranking->totals[a], *right = &ranking->totals[b];
  if (left->self_magnitude != right->self_magnitude)
    return left->self_magnitude > right->self_magnitude ? -1 : 1;
  if (left->cumulative_magnitude != right->cumulative_magnitude)
    return left->cumulative_magnitude > right->cumulative_magnitude ? -1 : 1;
  int order = text_compare(ranking->functions[a].name, ranking->functions[b].name);
  return order ? order
               : text_compare(ranking->functions[a].map_name, ranking->functions[b].map_name);
}

bool top_build(Task *task, const WeightedTree *weighted, const Filters *filters, Top *top) {
  const Functions *functions = weighted->shaped.functions;
  FunctionTotals *totals = top_totals(task, weighted, filters);
  uint32_t *order = NEW_UNSET(task, uint32_t, functions->count);
  size_t count = 0;
  for (uint32_t function = 0; totals && order && function < functions->count; function++)
    if (totals[function].cumulative_magnitude) order[count++] = function;
  *top = (Top){.rows = NEW_UNSET(task, TopRow, count),
               .magnitude = weighted->magnitude,
               .decimals = weighted->decimals,
               .count_decimals = weighted->count_decimals,
               .has_counts = weighted->counts.items != NULL,
               .rules = TOP_RULES};
  if (top->rows &&
      sort_indices(task, order, count, compare_functions, &(Ranking){functions->items, totals})) {
    for (; top->count < count; top->count++) {
      const FunctionTotals *of = &totals[order[top->count]];
      top->rows[top->count] =
          (TopRow){functions->items[order[top->count]], of->self, of->cumulative, of->self_count};
    }
  }
  memory_free(order);
  memory_free(totals);
  return task_ok(task);
}
