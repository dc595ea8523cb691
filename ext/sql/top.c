// flamegraph_top: a profile's functions.
#include "analysis/top.h"
#include "sql/function_cells.h"
#include "sql/functions.h"
#include "sql/source.h"

// clang-format off
enum {
  NAME, SELF_VALUE = NAME + FUNCTION_COLUMN_COUNT, SELF_PCT, CUMULATIVE_VALUE, CUMULATIVE_PCT,
  SELF_SAMPLES, SOURCE, OPTIONS, ADDRESS
};
// clang-format on

typedef struct {
  Subject subject;
  Weighed weighed;
  FunctionTotals *totals;
  Indices order;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  Rows *rows = pointer;
  const Query *query = &rows->subject.options.query;
  if (subject_open(call, arguments, OPTIONS_OF_STACKS, &rows->subject) &&
      weigh_profile(task, rows->subject.source.indexed, &query->selection, &query->shape, true,
                    &rows->weighed))
    rows->totals = top_totals(task, &rows->weighed, &query->filters);
  if (rows->totals) top_order(task, rows->weighed.shaped.functions, rows->totals, &rows->order);
  *count = rows->order.count;
  return task_ok(task);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const Rows *rows = pointer;
  const Weighed *weighed = &rows->weighed;
  const Function *function = &weighed->shaped.functions->items[rows->order.items[row]];
  const FunctionTotals *totals = &rows->totals[rows->order.items[row]];
  switch (column) {
  case SELF_VALUE: return cell_amount(totals->self, weighed->decimals);
  case SELF_PCT: return cell_percentage(totals->self, weighed->magnitude);
  case CUMULATIVE_VALUE: return cell_amount(totals->cumulative, weighed->decimals);
  case CUMULATIVE_PCT: return cell_percentage(totals->cumulative, weighed->magnitude);
  case SELF_SAMPLES:
    return weighed->counts.items ? cell_amount(totals->self_count, weighed->count_decimals)
                                 : NULL_CELL;
  case ADDRESS: return address_cell(function);
  default: return function_cell(function, column - NAME);
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  memory_free(rows->order.items);
  memory_free(rows->totals);
  weighed_free(&rows->weighed);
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
