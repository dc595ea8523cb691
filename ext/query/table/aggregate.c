#include "query/table/aggregate.h"

#include "base/bounds.h"
#include "view/amounts.h"

static bool check_row_total(Task *task, uint64_t total) {
  return total <= LIMIT_AGGREGATED_ROWS ||
         task_fail(task,
                   "an aggregate would gather more than the limit of %d rows: set max_depth, or "
                   "filter the view",
                   LIMIT_AGGREGATED_ROWS);
}

static uint32_t traced_node(const uint32_t *half, size_t row) { return half ? half[row] : NONE; }

// Sizes each node's stretch of members->rows. For now starts[node + 1] is where the node's stretch
// begins. fill_members uses it as the place to write next, which moves it to the stretch's end, and
// that is where the next node's begins.
static bool count_members(Task *task, const View *view, size_t row_count, Members *members) {
  uint32_t *counts = members->starts = NEW(task, uint32_t, view->count + 2);
  if (!counts) return false;
  for (size_t row = 0; row < row_count; row++) {
    uint32_t downward = traced_node(view->trace.downward, row);
    uint32_t upward = traced_node(view->trace.upward, row);
    if (downward != NONE) counts[downward + 2]++;
    if (upward != NONE) counts[upward + 2]++;
  }
  uint64_t total = 0;
  for (size_t node = view->count; node-- > 0;) {
    total += counts[node + 2];
    if (view->depth[node] < -1) counts[view->parent[node] + 2] += counts[node + 2];
  }
  if (!check_row_total(task, total)) return false;
  for (size_t node = 0; node < view->count; node++) counts[node + 2] += counts[node + 1];
  members->rows = NEW_UNSET(task, uint32_t, total);
  return task_tick(task, row_count + view->count);
}

static bool fill_members(Task *task, const View *view, const uint32_t *parent, size_t row_count,
                         Members *members) {
  uint32_t *ends = members->starts + 1;
  Indices path = {0};
  for (uint32_t row = 0; row < row_count && task_tick(task, 1); row++) {
    uint32_t node = traced_node(view->trace.downward, row);
    if (node != NONE) members->rows[ends[node]++] = row;
    for (node = traced_node(view->trace.upward, row); node != NONE; node = view->parent[node])
      if (!VECTOR_PUSH(task, &path, node)) break;
    task_tick(task, path.count);
    for (uint32_t member = row; path.count;) {
      members->rows[ends[path.items[--path.count]]++] = member;
      if (path.count) member = view->trace.kept[parent[member]];
    }
  }
  VECTOR_FREE(&path);
  return task_ok(task);
}

bool members_find(Task *task, const View *view, const uint32_t *parent, size_t row_count,
                  Members *members) {
  uint32_t *next = memory_nones(task, row_count);
  *members = (Members){.node_count = view->count, .next_folded = next};
  if (!next) return false;
  for (uint32_t row = (uint32_t)row_count; row-- > 0;) {
    uint32_t keeper = view->trace.kept[row];
    if (keeper == row || keeper == NONE) continue;
    next[row] = next[keeper];
    next[keeper] = row;
  }
  return count_members(task, view, row_count, members) &&
         fill_members(task, view, parent, row_count, members);
}

void members_free(Members *members) {
  memory_free(members->starts);
  memory_free(members->rows);
  memory_free(members->next_folded);
  *members = (Members){0};
}

typedef struct {
  Task *task;
  const Column *input;
  AggregateMode mode;
  uint64_t rows_read, bytes_written;
  uint32_t *codes;   // by row; for one_or_summary only
  uint32_t *seen_at; // by code: the last node that had it

  // Of the node at hand.
  uint32_t node;
  size_t count; // of values, or of distinct ones
  Datum sum;
  Buffer text;
} Gatherer;

static void append_value(Gatherer *gatherer, uint32_t row) {
  NumberText room;
  Text text = column_as_text(gatherer->input, row, &room);
  buffer_append(&gatherer->text, text);
  if (gatherer->input->types.items[row] == DATUM_REAL && !strpbrk(text.data, ".en"))
    buffer_append(&gatherer->text, TEXT(".0"));
}

static bool add_to_sum(Gatherer *gatherer, uint32_t row) {
  const Column *input = gatherer->input;
  if (!column_has(input, DATUM_REAL))
    return task_add(gatherer->task, &gatherer->sum.integer, input->data.items[row].integer);
  gatherer->sum.real += column_as_real(input, row);
  return amounts_check(gatherer->task, !isfinite(gatherer->sum.real));
}

static bool gather_row(Gatherer *gatherer, uint32_t row) {
  if (gatherer->input->types.items[row] == DATUM_NULL) return true;
  if (gatherer->mode == AGGREGATE_SUM) {
    gatherer->count++;
    return add_to_sum(gatherer, row);
  }
  if (!gatherer->codes) {
    // As in Perfetto, empty texts count only after one that is not.
    if (gatherer->count) buffer_append_char(&gatherer->text, ',');
    append_value(gatherer, row);
    gatherer->count += gatherer->text.size > 0;
  } else if (gatherer->seen_at[gatherer->codes[row]] != gatherer->node) {
    gatherer->seen_at[gatherer->codes[row]] = gatherer->node;
    if (!gatherer->count++) append_value(gatherer, row);
  }
  return true;
}

static bool finish_node(Gatherer *gatherer, Column *output) {
  Task *task = gatherer->task;
  if (!gatherer->count) return column_append(task, output, DATUM_NULL, (Datum){0});
  if (gatherer->mode == AGGREGATE_SUM)
    return column_append(task, output,
                         column_has(gatherer->input, DATUM_REAL) ? DATUM_REAL : DATUM_INTEGER,
                         gatherer->sum);
  if (gatherer->mode == AGGREGATE_ONE_OR_SUMMARY && gatherer->count > 1)
    buffer_printf(&gatherer->text, " and %zu others", gatherer->count);
  size_t known = pool_id_limit(&output->strings);
  if (!task_ok(task) ||
      !column_append_bytes(task, output, DATUM_TEXT, buffer_text(&gatherer->text)))
    return false;
  if (pool_id_limit(&output->strings) > known) gatherer->bytes_written += gatherer->text.size;
  return gatherer->bytes_written <= LIMIT_OUTPUT_BYTES ||
         task_fail(task, "its texts pass the limit of %zu bytes", LIMIT_OUTPUT_BYTES);
}

static bool gather_node(Gatherer *gatherer, const Members *members, uint32_t *failed_row) {
  gatherer->count = gatherer->text.size = 0;
  gatherer->sum = (Datum){0};
  for (uint32_t at = members->starts[gatherer->node]; at < members->starts[gatherer->node + 1];
       at++)
    for (uint32_t row = members->rows[at]; row != NONE; row = members->next_folded[row]) {
      if (!task_tick(gatherer->task, 1) || !check_row_total(gatherer->task, ++gatherer->rows_read))
        return false;
      if (gather_row(gatherer, row)) continue;
      *failed_row = row;
      return false;
    }
  return true;
}

bool aggregate_column(Task *task, const Members *members, const Column *input, AggregateMode mode,
                      Column *output, uint32_t *failed_row) {
  Gatherer gatherer = {.task = task, .input = input, .mode = mode, .text = {.task = task}};
  if (mode == AGGREGATE_ONE_OR_SUMMARY) {
    size_t code_limit = 0;
    gatherer.codes = column_encode(task, input, &code_limit);
    gatherer.seen_at = memory_nones(task, code_limit);
  }
  for (; gatherer.node < members->node_count && task_tick(task, 1); gatherer.node++)
    if (gather_node(&gatherer, members, failed_row)) finish_node(&gatherer, output);
  memory_free(gatherer.codes);
  memory_free(gatherer.seen_at);
  buffer_free(&gatherer.text);
  return task_ok(task);
}
