// flamegraph_top_diff: how each function changed between two profiles.
#include "functions/comparison.h"
#include "functions/function_cells.h"
#include "functions/functions.h"
#include "query/compare/diff.h"

// clang-format off
enum {
  NAME, MAP_NAME, BASE_SELF, BASE_PCT = BASE_SELF + COMPARISON_COLUMN_COUNT, SELF_PCT, DELTA_PCT,
  Z_SCORE, BASE, TARGET, OPTIONS, PLACE
};
// clang-format on

typedef struct {
  Comparison comparison;
  DiffTop top;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Rows *rows = pointer;
  Comparison *comparison = &rows->comparison;
  if (comparison_open(call, arguments, OPTIONS_OF_STACKS, true, comparison))
    diff_top_build(&call->task, &comparison->diff, &comparison->options.query.filters, &rows->top);
  *count = rows->top.order.count;
  return task_ok(&call->task);
}

static Cell share_cell(const DiffTop *top, Side side, uint32_t function) {
  return cell_percentage(top->totals[side][function].self, top->diff->sides[side].magnitude);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  const DiffTop *top = &((Rows *)pointer)->top;
  uint32_t index = top->order.items[row];
  const Function *function = &top->diff->functions.items[index];
  double z_score = 0;
  if (column >= PLACE) return place_cell(function, column - PLACE);
  switch (column) {
  case NAME:
  case MAP_NAME: return function_cell(function, column - NAME);
  case BASE_PCT: return share_cell(top, SIDE_BASE, index);
  case SELF_PCT: return share_cell(top, SIDE_TARGET, index);
  case DELTA_PCT:
    return cell_real(share_cell(top, SIDE_TARGET, index).real -
                     share_cell(top, SIDE_BASE, index).real);
  case Z_SCORE: return diff_top_z_score(top, index, &z_score) ? cell_real(z_score) : NULL_CELL;
  default: return comparison_cell(task, top->diff, diff_top_values(top, index), column - BASE_SELF);
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  diff_top_free(&rows->top);
  comparison_close(&rows->comparison);
}

const TableFunction FLAMEGRAPH_TOP_DIFF = {
    .name = "flamegraph_top_diff",
    .columns = "name TEXT, map_name TEXT, " COMPARISON_COLUMNS
               ", base_pct REAL, self_pct REAL, delta_pct REAL, z_score REAL, "
               "base HIDDEN, target HIDDEN, options HIDDEN, " PLACE_COLUMNS,
    .first_argument = BASE,
    .argument_count = 3,
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
