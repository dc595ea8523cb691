// flamegraph_samples: a stored profile's samples, in order of time.
#include "functions/functions.h"
#include "functions/source.h"
#include "model/metrics.h"
#include "query/calls/select.h"
#include "query/calls/summary.h"

enum { TS, UPID, PID, TID, PROCESS, THREAD, CPU, CALLSITE_ID, VALUE, COUNT, LABELS, SOURCE };

typedef struct {
  Subject subject;
  uint32_t metric, count_metric;
  Selected selected;
  Indices taken; // the series' rows, if some origins are left out
  Buffer labels;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  Rows *rows = pointer;
  if (arguments[0] && sqlite3_value_type(arguments[0]) == SQLITE_BLOB)
    return task_fail(task, "a BLOB has no callsite ids; store it with flamegraph_import first");
  if (!subject_open(call, arguments, OPTIONS_OF_SAMPLES, &rows->subject)) return false;
  const Profile *profile = rows->subject.profile;
  const Selection *selection = &rows->subject.options.query.selection;
  Selected *selected = &rows->selected;
  rows->metric = select_metric(task, profile, selection->metric);
  if (rows->metric == NONE ||
      !select_metric_samples(task, profile, rows->metric, selection, selected))
    return false;
  rows->count_metric = metric_count_of(profile, rows->metric);
  *count = selected->end - selected->begin;
  if (!selected->takes_origin) return true;
  const uint32_t *origin = profile->series.items[selected->series].origin;
  for (size_t row = selected->begin; row < selected->end && task_tick(task, 1); row++)
    if (selected->takes_origin[origin[row]]) (void)VECTOR_PUSH(task, &rows->taken, (uint32_t)row);
  *count = rows->taken.count;
  return task_ok(task);
}

static Cell metric_cell(const Profile *profile, uint32_t index, size_t row) {
  if (index == NONE) return NULL_CELL;
  const Metric *metric = &profile->metrics.items[index];
  return cell_amount(metric_value(metric, row), metric->decimals);
}

static Cell cell(Task *task, void *pointer, size_t position, int column) {
  Rows *rows = pointer;
  const Profile *profile = rows->subject.profile;
  const Series *series = &profile->series.items[rows->selected.series];
  size_t row = rows->taken.items ? rows->taken.items[position] : rows->selected.begin + position;
  const Origin *origin = &profile->origins.items[series->origin[row]];
  const Thread *thread = &profile->threads.items[origin->thread];
  const Process *process = &profile->processes.items[thread->process];
  switch (column) {
  case TS: return series->is_timed ? cell_number(series->ts[row]) : NULL_CELL;
  case UPID: return cell_number(process->upid);
  case PID: return cell_number(process->pid);
  case TID: return cell_number(thread->tid);
  case PROCESS: return cell_text(profile_text(profile, process->name));
  case THREAD: return cell_text(profile_text(profile, thread->name));
  case CPU: return cell_number(origin->cpu);
  case CALLSITE_ID:
    return cell_integer(
        id_index_id(&rows->subject.source.stored->callsites, series->callsite[row]));
  case VALUE: return metric_cell(profile, rows->metric, row);
  case COUNT: return metric_cell(profile, rows->count_metric, row);
  default:
    rows->labels.task = task;
    rows->labels.size = 0;
    append_labels_json(&rows->labels, profile, origin->labels);
    return cell_text(buffer_text(&rows->labels));
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  buffer_free(&rows->labels);
  memory_free(rows->taken.items);
  selected_free(&rows->selected);
  subject_close(&rows->subject);
}

const TableFunction FLAMEGRAPH_SAMPLES = {
    .name = "flamegraph_samples",
    .columns = "ts INTEGER, upid INTEGER, pid INTEGER, tid INTEGER, process TEXT, thread TEXT, "
               "cpu INTEGER, callsite_id INTEGER, value NUMERIC, count NUMERIC, labels TEXT, "
               "source HIDDEN, options HIDDEN",
    .first_argument = SOURCE,
    .argument_count = 2,
    .group_column = LOOKUP(TID),
    .sorted_column = LOOKUP(TS),
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
