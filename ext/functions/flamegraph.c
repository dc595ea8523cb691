// flamegraph: a profile's tree.
#include "functions/function_cells.h"
#include "functions/functions.h"
#include "functions/path.h"
#include "functions/source.h"
#include "query/calls/weighted_tree.h"

// clang-format off
enum {
  ID, PARENT_ID, DEPTH, NAME, SELF_VALUE = NAME + FUNCTION_COLUMN_COUNT, CUMULATIVE_VALUE, SELF_PCT,
  CUMULATIVE_PCT, PARENT_CUMULATIVE_VALUE, X_START, X_END, SOURCE, OPTIONS, PATH, ADDRESS
};
// clang-format on

typedef struct {
  Subject subject;
  WeightedTree weighted;
  View view;
  NodePath path;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Rows *rows = pointer;
  const Query *query = &rows->subject.options.query;
  if (!subject_open(call, arguments, OPTIONS_OF_TREES, &rows->subject) ||
      !weighted_tree_build(&call->task, rows->subject.source.indexed, &query->selection,
                           &query->shape, false, &rows->weighted) ||
      !weighted_tree_view(&call->task, &rows->weighted, &query->filters, &query->view, &rows->view))
    return false;
  *count = rows->view.count;
  return true;
}

static const Function *function_of(const Rows *rows, size_t row) {
  return &rows->weighted.shaped.functions->items[rows->view.frame[row]];
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  Rows *rows = pointer;
  const View *view = &rows->view;
  const int64_t *self = view->columns[0].self.integers;
  const int64_t *cumulative = view->columns[0].cumulative.integers;
  unsigned decimals = rows->weighted.decimals;
  switch (column) {
  case ID: return cell_integer((int64_t)row);
  case PARENT_ID: return cell_index(view->parent[row]);
  case DEPTH: return cell_integer(view->depth[row]);
  case SELF_VALUE: return cell_amount(self[row], decimals);
  case CUMULATIVE_VALUE: return cell_amount(cumulative[row], decimals);
  case SELF_PCT: return cell_percentage(self[row], rows->weighted.magnitude);
  case CUMULATIVE_PCT: return cell_percentage(cumulative[row], rows->weighted.magnitude);
  case PARENT_CUMULATIVE_VALUE:
    return view->parent[row] == NONE ? NULL_CELL
                                     : cell_amount(cumulative[view->parent[row]], decimals);
  case X_START: return cell_amount(view->x_start.integers[row], decimals);
  case X_END: return cell_amount(view->x_start.integers[row] + view->width.integers[row], decimals);
  case PATH: return path_cell(task, &rows->path, view, rows->weighted.shaped.functions, row);
  case ADDRESS: return address_cell(function_of(rows, row));
  default: return function_cell(function_of(rows, row), column - NAME);
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  path_free(&rows->path);
  view_free(&rows->view);
  weighted_tree_free(&rows->weighted);
  subject_close(&rows->subject);
}

const TableFunction FLAMEGRAPH = {
    .name = "flamegraph",
    .columns =
        "id INTEGER, parent_id INTEGER, depth INTEGER, " FUNCTION_COLUMNS
        ", self_value NUMERIC, cumulative_value NUMERIC, self_pct REAL, cumulative_pct REAL, "
        "parent_cumulative_value NUMERIC, x_start NUMERIC, x_end NUMERIC, "
        "source HIDDEN, options HIDDEN, path TEXT HIDDEN, address INTEGER HIDDEN",
    .first_argument = SOURCE,
    .argument_count = 2,
    .id_column = LOOKUP(ID),
    .group_column = LOOKUP(PARENT_ID),
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
