// flamegraph_top: a profile's functions.
#include "query/calls/top.h"
#include "functions/function_cells.h"
#include "functions/functions.h"
#include "functions/source.h"

// clang-format off
enum {
  NAME, SELF_VALUE = NAME + FUNCTION_COLUMN_COUNT, SELF_PCT, CUMULATIVE_VALUE, CUMULATIVE_PCT,
  SELF_SAMPLES, SOURCE, OPTIONS, ADDRESS
};
// clang-format on

typedef struct {
  Subject subject;
  WeightedTree weighted;
  FunctionTotals *totals;
  Indices order;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  Rows *rows = pointer;
  const Query *query = &rows->subject.options.query;
  if (subject_open(call, arguments, OPTIONS_OF_STACKS, &rows->subject) &&
      weighted_tree_build(task, rows->subject.source.indexed, &query->selection, &query->shape,
                          true, &rows->weighted))
    rows->totals = top_totals(task, &rows->weighted, &query->filters);
  if (rows->totals) top_order(task, rows->weighted.shaped.functions, rows->totals, &rows->order);
  *count = rows->order.count;
  return task_ok(task);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const Rows *rows = pointer;
  const WeightedTree *weighted = &rows->weighted;
  const Function *function = &weighted->shaped.functions->items[rows->order.items[row]];
  const FunctionTotals *totals = &rows->totals[rows->order.items[row]];
  switch (column) {
  case SELF_VALUE: return cell_amount(totals->self, weighted->decimals);
  case SELF_PCT: return cell_percentage(totals->self, weighted->magnitude);
  case CUMULATIVE_VALUE: return cell_amount(totals->cumulative, weighted->decimals);
  case CUMULATIVE_PCT: return cell_percentage(totals->cumulative, weighted->magnitude);
  case SELF_SAMPLES:
    return weighted->counts.items ? cell_amount(totals->self_count, weighted->count_decimals)
                                  : NULL_CELL;
  case ADDRESS: return address_cell(function);
  default: return function_cell(function, column - NAME);
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  memory_free(rows->order.items);
  memory_free(rows->totals);
  weighted_tree_free(&rows->weighted);
  subject_close(&rows->subject);
}

const TableFunction FLAMEGRAPH_TOP = {
    .name = "flamegraph_top",
    .columns = FUNCTION_COLUMNS ", self_value NUMERIC, self_pct REAL, cumulative_value NUMERIC, "
                                "cumulative_pct REAL, self_samples NUMERIC, source HIDDEN, "
                                "options HIDDEN, address INTEGER HIDDEN",
    .first_argument = SOURCE,
    .argument_count = 2,
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
