// flamegraph_metrics: what a profile measures.
#include "functions/functions.h"
#include "functions/source.h"
#include "query/calls/tally.h"

enum { NAME, UNIT, TOTAL, IS_DEFAULT, SOURCE };

typedef struct {
  Subject subject;
  uint32_t first_metric;
  Numbers totals;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  Rows *rows = pointer;
  if (!subject_open(call, arguments, OPTIONS_OF_SAMPLES, &rows->subject)) return false;
  const Profile *profile = rows->subject.profile;
  const Selection *selection = &rows->subject.options.query.selection;
  if (selection->metric) rows->first_metric = select_metric(task, profile, selection->metric);
  *count = selection->metric ? 1 : profile->metrics.count;
  for (uint32_t i = 0; i < *count && task_ok(task); i++) {
    uint32_t metric = rows->first_metric + i;
    Selected selected;
    int64_t total = 0;
    if (select_samples(task, profile, profile->metrics.items[metric].series, selection,
                       &selected) &&
        tally_total(task, profile, &selected, metric, &total))
      (void)VECTOR_PUSH(task, &rows->totals, total);
    selected_free(&selected);
  }
  return task_ok(task);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const Rows *rows = pointer;
  const Profile *profile = rows->subject.profile;
  const Metric *metric = &profile->metrics.items[rows->first_metric + row];
  switch (column) {
  case NAME: return cell_text(profile_text(profile, metric->name));
  case UNIT: return cell_text(profile_text(profile, metric->unit));
  case TOTAL: return cell_amount(rows->totals.items[row], metric->decimals);
  default: return cell_integer(rows->first_metric + row == profile->default_metric);
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  memory_free(rows->totals.items);
  subject_close(&rows->subject);
}

const TableFunction FLAMEGRAPH_METRICS = {
    .name = "flamegraph_metrics",
    .columns =
        "name TEXT, unit TEXT, total NUMERIC, is_default INTEGER, source HIDDEN, options HIDDEN",
    .first_argument = SOURCE,
    .argument_count = 2,
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
