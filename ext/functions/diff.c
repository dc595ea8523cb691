// flamegraph_diff: the union of two profiles' trees.
#include "functions/comparison.h"
#include "functions/function_cells.h"
#include "functions/functions.h"
#include "functions/path.h"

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
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Rows *rows = pointer;
  Comparison *comparison = &rows->comparison;
  const Query *query = &comparison->options.query;
  if (comparison_open(call, arguments, OPTIONS_OF_TREES, false, comparison))
    diff_view(&call->task, &comparison->diff, &query->filters, &query->view, &rows->view);
  *count = rows->view.count;
  return task_ok(&call->task);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  Rows *rows = pointer;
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

static void clear(void *pointer) {
  Rows *rows = pointer;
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
    .id_column = LOOKUP(ID),
    .group_column = LOOKUP(PARENT_ID),
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
