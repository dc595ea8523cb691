#include "query/calls/top.h"

#include "base/sort.h"
#include "base/trie.h"
#include "view/filter.h"

// A depth-first walk keeps a running sum of all weights. A function's cumulative value is what that
// sum gains while the function is on the stack. No sum here can overflow, as weighing has checked
// the sum of all absolute values.
typedef struct {
  const WeightedTree *weighted;
  Filtered filtered; // zeroed without filters
  FunctionTotals *totals;
  uint32_t *times_on_stack; // by function
  int64_t sum, magnitude;
} Walk;

static inline bool is_hidden(const Walk *walk, uint32_t node) {
  return walk->filtered.kept && walk->filtered.kept[node] != node;
}

static inline void enter(Walk *walk, uint32_t node) {
  const WeightedTree *weighted = walk->weighted;
  const uint32_t *function_of = weighted->shaped.nodes->key;
  FunctionTotals *totals = &walk->totals[function_of[node]];
  if (!is_hidden(walk, node) && !walk->times_on_stack[function_of[node]]++) {
    totals->cumulative -= walk->sum;
    totals->cumulative_magnitude -= walk->magnitude;
  }
  int64_t value = weighted->self.items[node];
  int64_t count = weighted->counts.items ? weighted->counts.items[node] : 0;
  if (!(value | count) || (walk->filtered.kept && !walk->filtered.counts[node])) return;
  if (walk->filtered.kept) totals = &walk->totals[function_of[walk->filtered.kept[node]]];
  int64_t magnitude = value < 0 ? -value : value;
  walk->sum += value;
  walk->magnitude += magnitude;
  totals->self += value;
  totals->self_magnitude += magnitude;
  totals->self_count += count;
}

static inline void leave(Walk *walk, uint32_t node) {
  uint32_t function = walk->weighted->shaped.nodes->key[node];
  if (is_hidden(walk, node) || --walk->times_on_stack[function]) return;
  walk->totals[function].cumulative += walk->sum;
  walk->totals[function].cumulative_magnitude += walk->magnitude;
}

static void walk_tree(Task *task, Walk *walk, const Children *children) {
  const uint32_t *parent = walk->weighted->shaped.nodes->parent;
  for (uint32_t node = children->first_root; node != NONE && task_tick(task, 1);) {
    enter(walk, node);
    uint32_t next = children->first[node];
    for (; next == NONE && node != NONE; node = parent[node]) {
      leave(walk, node);
      next = children->next_sibling[node];
    }
    node = next;
  }
}

FunctionTotals *top_totals(Task *task, const WeightedTree *weighted, const Filters *filters) {
  Forest forest = shaped_tree_forest(&weighted->shaped);
  Walk walk = {.weighted = weighted,
               .totals = NEW(task, FunctionTotals, forest.frame_count),
               .times_on_stack = NEW(task, uint32_t, forest.frame_count)};
  Children children;
  if (children_link(task, forest.parent, forest.count, NULL, &children) &&
      (filters_are_empty(filters) || filter_forest(task, &forest, filters, &walk.filtered)))
    walk_tree(task, &walk, &children);
  children_free(&children);
  filtered_free(&walk.filtered);
  memory_free(walk.times_on_stack);
  if (task_ok(task)) return walk.totals;
  memory_free(walk.totals);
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
