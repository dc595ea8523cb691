// What changed between two profiles: by path, and by function.
#include "functions/columns.h"
#include "functions/comparison.h"
#include "functions/registry.h"
#include "query/compare/diff.h"

// ---- flamegraph_diff.

// clang-format off
enum {
  ID, PARENT_ID, DEPTH, NAME, MAP_NAME, BASE_SELF, BASE = BASE_SELF + COMPARISON_COLUMN_COUNT,
  TARGET, OPTIONS, PATH, PLACE
};
// clang-format on

typedef struct {
  Comparison comparison;
  View view;
  NodePath path;
} TreeRows;

static bool tree_compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  TreeRows *rows = pointer;
  Comparison *comparison = &rows->comparison;
  const Query *query = &comparison->options.query;
  if (comparison_open(call, arguments, OPTIONS_OF_TREES, false, comparison))
    diff_view(&call->task, &comparison->diff, &query->filters, &query->view, &rows->view);
  *count = rows->view.count;
  return task_ok(&call->task);
}

static Cell tree_cell(Task *task, void *pointer, size_t row, int column) {
  TreeRows *rows = pointer;
  const View *view = &rows->view;
  const Diff *diff = &rows->comparison.diff;
  const Function *function = &diff->functions.items[view->frame[row]];
  if (column >= PLACE) return place_cell(function, column - PLACE);
  switch (column) {
  case ID: return cell_integer((int64_t)row);
  case PARENT_ID: return cell_index(view->parent[row]);
  case DEPTH: return cell_integer(view->depth[row]);
  case NAME:
  case MAP_NAME: return function_cell(function, column - NAME);
  case PATH: return path_cell(task, &rows->path, view, &diff->functions, row);
  default: return comparison_cell(task, diff, diff_view_values(view, row), column - BASE_SELF);
  }
}

static void tree_clear(void *pointer) {
  TreeRows *rows = pointer;
  path_free(&rows->path);
  view_free(&rows->view);
  comparison_close(&rows->comparison);
}

const TableFunction FLAMEGRAPH_DIFF = {
    .name = "flamegraph_diff",
    .columns = "id INTEGER, parent_id INTEGER, depth INTEGER, name TEXT, map_name "
               "TEXT, " COMPARISON_COLUMNS
               ", base HIDDEN, target HIDDEN, options HIDDEN, path TEXT HIDDEN, " PLACE_COLUMNS,
    .first_argument = BASE,
    .argument_count = 3,
    .mistaken_for = (const int[]){-1, TARGET, -1},
    .id_column = LOOKUP(ID),
    .group_column = LOOKUP(PARENT_ID),
    .rows_size = sizeof(TreeRows),
    .compute = tree_compute,
    .cell = tree_cell,
    .clear = tree_clear};

// ---- flamegraph_top_diff.

// clang-format off
enum {
  TOP_NAME, TOP_MAP_NAME, TOP_BASE_SELF, TOP_BASE_PCT = TOP_BASE_SELF + COMPARISON_COLUMN_COUNT, TOP_SELF_PCT, TOP_DELTA_PCT,
  TOP_Z_SCORE, TOP_BASE, TOP_TARGET, TOP_OPTIONS, TOP_PLACE
};
// clang-format on

typedef struct {
  Comparison comparison;
  DiffTop top;
} TopRows;

static bool top_compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  TopRows *rows = pointer;
  Comparison *comparison = &rows->comparison;
  if (comparison_open(call, arguments, OPTIONS_OF_STACKS, true, comparison))
    diff_top_build(&call->task, &comparison->diff, &comparison->options.query.filters, &rows->top);
  *count = rows->top.order.count;
  return task_ok(&call->task);
}

static Cell share_cell(const DiffTop *top, Side side, uint32_t function) {
  return cell_percentage(top->totals[side][function].self, top->diff->sides[side].magnitude);
}

static Cell top_cell(Task *task, void *pointer, size_t row, int column) {
  const DiffTop *top = &((TopRows *)pointer)->top;
  uint32_t index = top->order.items[row];
  const Function *function = &top->diff->functions.items[index];
  double z_score = 0;
  if (column >= TOP_PLACE) return place_cell(function, column - TOP_PLACE);
  switch (column) {
  case TOP_NAME:
  case TOP_MAP_NAME: return function_cell(function, column - TOP_NAME);
  case TOP_BASE_PCT: return share_cell(top, SIDE_BASE, index);
  case TOP_SELF_PCT: return share_cell(top, SIDE_TARGET, index);
  case TOP_DELTA_PCT:
    return cell_real(share_cell(top, SIDE_TARGET, index).real -
                     share_cell(top, SIDE_BASE, index).real);
  case TOP_Z_SCORE: return diff_top_z_score(top, index, &z_score) ? cell_real(z_score) : NULL_CELL;
  default:
    return comparison_cell(task, top->diff, diff_top_values(top, index), column - TOP_BASE_SELF);
  }
}

static void top_clear(void *pointer) {
  TopRows *rows = pointer;
  diff_top_free(&rows->top);
  comparison_close(&rows->comparison);
}

const TableFunction FLAMEGRAPH_TOP_DIFF = {
    .name = "flamegraph_top_diff",
    .columns = "name TEXT, map_name TEXT, " COMPARISON_COLUMNS
               ", base_pct REAL, self_pct REAL, delta_pct REAL, z_score REAL, "
               "base HIDDEN, target HIDDEN, options HIDDEN, " PLACE_COLUMNS,
    .first_argument = TOP_BASE,
    .argument_count = 3,
    .mistaken_for = (const int[]){-1, TOP_TARGET, -1},
    .rows_size = sizeof(TopRows),
    .compute = top_compute,
    .cell = top_cell,
    .clear = top_clear};
