// Many runs of one program: flamegraph_runs, and the functions that read its BLOB.
#include <math.h>

#include "base/sort.h"
#include "functions/registry.h"
#include "functions/source.h"
#include "query/calls/extract.h"
#include "query/calls/top.h"
#include "query/runs/changes.h"
#include "query/runs/collect.h"
#include "query/runs/compare.h"
#include "render/quantity.h"
#include "render/svg/trend.h"
#include "sqlite/option_values.h"

// ---- What they share.

static bool collect_source(Call *call, Collector *collector, RunKey key, sqlite3_value *argument,
                           const Options *options) {
  Task *task = &call->task;
  Query query = options->query;
  Top top = {0};
  WeightedTree weighted = {0};
  IndexedProfile *source = NULL;
  if (!source_stored_top(task, argument, options, &top) && task_ok(task))
    source = source_get(call, argument, options);
  if (source) {
    bool has_samples = profile_has_samples(source->profile);
    if (!has_samples) query.selection.metric = NULL; // an empty file has none to choose from
    if ((!has_samples || sources_check_weights(task, options, source->profile, NULL)) &&
        weighted_tree_build(task, source, &query.selection, &query.shape, WITH_COUNTS, &weighted))
      top_build_with_calls(task, &weighted, &query.filters, &top);
  }
  if (task_ok(task)) collector_add(task, collector, key, &top, query.shape.granularity);
  top_free(&top);
  weighted_tree_free(&weighted);
  cache_release(source);
  return task_ok(task);
}

// The argument's bytes if it is a result of flamegraph_runs, and otherwise empty.
static Text runs_bytes(Task *task, sqlite3_value *argument) {
  Text bytes = value_is_blob(argument) ? value_blob(task, argument) : (Text){0};
  return runs_have_signature(bytes) ? bytes : (Text){0};
}

static Text runs_argument(Task *task, sqlite3_value *argument) {
  Text bytes = runs_bytes(task, argument);
  if (!bytes.size)
    task_fail(task, "%s; give the result of flamegraph_runs(source, key)",
              value_is_null(argument) ? "there are no runs" : "these are not runs");
  return bytes;
}

static bool read_runs(Task *task, Text bytes, Runs *runs) {
  return task_ok(task) && (runs_read(task, bytes, runs) || task_locate(task, "runs"));
}

// Options cannot reach into runs that are already made, and must not be passed over in silence.
static bool check_options_for_runs(Task *task, const Options *options, const Runs *runs) {
  Query query = options->query;
  WeightNames names = options->read.bare_weights;
  const char *metric = query.selection.metric ? query.selection.metric : names.name;
  query.selection.metric = NULL;
  if (!query_takes_all(&query) || options->read.strict)
    return task_fail(task,
                     "the select and shape options, and 'strict', do not apply to runs that are "
                     "already made: give them to flamegraph_runs with the profiles");
  return ((!metric || text_equals(text_of(metric), runs->metric)) &&
          (!names.unit || text_equals(text_of(names.unit), runs->unit))) ||
         task_fail(task, "these runs are of '%.*s' in %.*s: choose the metric in flamegraph_runs",
                   TEXT_SHOWN(runs->metric), TEXT_SHOWN(runs->unit));
}

static Criteria criteria_of(const Options *options) {
  return (Criteria){options->alpha, options->min_delta_pct, options->min_z_score};
}

static Cell key_cell(const RunKey *key) {
  switch (key->type) {
  case KEY_INTEGER: return cell_integer(key->integer);
  case KEY_REAL: return cell_real(key->real);
  case KEY_TEXT: return cell_text(key->bytes);
  case KEY_BLOB: return cell_blob(key->bytes);
  default: return NULL_CELL;
  }
}

// NULL for a part of nothing.
static Cell ratio_cell(double part, double whole) {
  return sign_of(whole) ? cell_real(100 * part / fabs(whole)) : NULL_CELL;
}

// ---- flamegraph_runs.

enum { RUN_SOURCE, RUN_KEY, RUN_OPTIONS };

typedef struct {
  Collector collector;
  RowOptions row;
  size_t row_count;
} RunList;

// Without the argument, runs are numbered from 1 as they come.
static RunKey key_of(Task *task, sqlite3_value *argument, size_t row) {
  if (!argument) return (RunKey){KEY_INTEGER, .integer = (int64_t)row};
  switch (sqlite3_value_type(argument)) {
  case SQLITE_INTEGER: return (RunKey){KEY_INTEGER, .integer = sqlite3_value_int64(argument)};
  case SQLITE_FLOAT: return (RunKey){KEY_REAL, .real = sqlite3_value_double(argument)};
  case SQLITE_TEXT: return (RunKey){KEY_TEXT, .bytes = value_text(task, argument)};
  case SQLITE_BLOB: return (RunKey){KEY_BLOB, .bytes = value_blob(task, argument)};
  default: return (RunKey){.type = KEY_NULL};
  }
}

static bool add_run(Call *call, void *pointer, sqlite3_value **arguments) {
  Task *task = &call->task;
  RunList *list = pointer;
  size_t row = ++list->row_count;
  RunKey key = key_of(task, arguments[RUN_KEY], row);
  if (task_ok(task) && !arguments[RUN_OPTIONS] && key.type == KEY_TEXT &&
      looks_like_options(key.bytes))
    return task_fail(task, "the key looks like options, which come third");
  if (!row_options_update(call, arguments[RUN_OPTIONS], OPTIONS_OF_STACKS, &list->row,
                          &(bool){false}))
    return false;
  Text made = runs_bytes(task, arguments[RUN_SOURCE]);
  Runs more = {0};
  if (!made.size)
    collect_source(call, &list->collector, key, arguments[RUN_SOURCE], &list->row.options);
  else if (read_runs(task, made, &more) && check_options_for_runs(task, &list->row.options, &more))
    collector_add_runs(task, &list->collector, &more,
                       value_is_null(arguments[RUN_KEY]) ? NULL : &key);
  runs_free(&more);
  return task_ok(task) || task_locate(task, "row %zu", row);
}

static bool finish_runs(Call *call, void *pointer, Buffer *out) {
  const Runs *runs = &((RunList *)pointer)->collector.runs;
  return runs->all.count ? runs_write(runs, out)
                         : task_fail(&call->task, "there are no runs: the query gave it no row");
}

static void clear_runs(void *pointer) {
  RunList *list = pointer;
  collector_free(&list->collector);
  row_options_free(&list->row);
}

const ScalarFunction FLAMEGRAPH_RUNS = {"flamegraph_runs",
                                        1,
                                        3,
                                        .result_type = SQLITE_BLOB,
                                        .state_size = sizeof(RunList),
                                        .step = add_run,
                                        .finish = finish_runs,
                                        .clear = clear_runs};

// ---- flamegraph_compare.

// clang-format off
enum {
  NAME, BASE_SELF, SELF_VALUE, BASE_CUMULATIVE, CUMULATIVE_VALUE, DELTA_SELF, DELTA_CUMULATIVE,
  CHANGE_PCT, P_VALUE, VERDICT, IS_CAUSE, NOTE, Z_SCORE, BASE, TARGET, OPTIONS
};
// clang-format on

enum { MOST_NAMED_CAUSES = 5 };

typedef struct {
  Findings findings;
  Buffer note;
} CompareRows;

static bool open_side(Call *call, sqlite3_value *argument, const Options *options, Side side,
                      Runs *runs) {
  Task *task = &call->task;
  Options own = *options; // which it only borrows from
  own.query.selection = side == SIDE_BASE ? options->base : options->target;
  Text bytes = runs_bytes(task, argument);
  if (bytes.size) {
    if (read_runs(task, bytes, runs)) check_options_for_runs(task, &own, runs);
  } else {
    Collector collector = {0};
    collect_source(call, &collector, (RunKey){.type = KEY_NULL}, argument, &own);
    *runs = collector.runs;
    collector.runs = (Runs){0};
    collector_free(&collector);
  }
  return task_ok(task) || task_locate(task, side == SIDE_BASE ? "base" : "target");
}

static void append_growth(Buffer *out, const Finding *finding, const Measure *measure) {
  Means means = finding->is_by_self ? finding->self : finding->cumulative;
  buffer_printf(out, "%.*s%s from ", TEXT_SHOWN(finding->name),
                finding->is_by_self ? " (self)" : "");
  append_quantity(out, measure, means.of[SIDE_BASE]);
  buffer_append(out, TEXT(" to "));
  append_quantity(out, measure, means.of[SIDE_TARGET]);
}

// Fails with the names of what grew. A gate written in plain SQL has no way to raise such an error.
static bool fail_if_grew(Task *task, const CompareRows *rows, const Runs *target) {
  const Findings *findings = &rows->findings;
  Measure measure = measure_of(target->metric, target->unit);
  size_t grown = 0, causes = 0, named = 0;
  for (size_t i = 0; i < findings->count; i++) {
    grown += findings->items[i].verdict > 0;
    causes += findings->items[i].verdict > 0 && findings->items[i].is_cause;
  }
  if (!grown) return true;
  Buffer words = {.task = task}, printable = {.task = task};
  for (const Finding *it = findings->items; it < findings->items + findings->count; it++) {
    if (it->verdict <= 0 || (causes && !it->is_cause) || ++named > MOST_NAMED_CAUSES) continue;
    if (named > 1) buffer_append(&words, TEXT("; "));
    append_growth(&words, it, &measure);
  }
  if (named > MOST_NAMED_CAUSES) buffer_printf(&words, "; and %zu more", named - MOST_NAMED_CAUSES);
  if (rows->note.size) buffer_printf(&words, " (%.*s)", (int)rows->note.size, rows->note.data);
  buffer_append_printable(&printable, buffer_text(&words));
  const char *message = buffer_string(&printable);
  if (message) task_fail(task, "grew: %s", message);
  buffer_free(&printable);
  buffer_free(&words);
  return false;
}

static bool compare_compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  enum {
    GROUPS = OPTIONS_OF_STACKS | OPTIONS_SIDES | OPTIONS_NORMALIZE | OPTIONS_TEST | OPTIONS_GATE
  };
  Task *task = &call->task;
  CompareRows *rows = pointer;
  Options options;
  Runs sides[SIDE_COUNT] = {0};
  rows->note.task = task;
  if (options_parse(call, arguments[SIDE_COUNT], GROUPS, &options) &&
      open_side(call, arguments[SIDE_BASE], &options, SIDE_BASE, &sides[SIDE_BASE]) &&
      open_side(call, arguments[SIDE_TARGET], &options, SIDE_TARGET, &sides[SIDE_TARGET]) &&
      runs_compare(task, sides, criteria_of(&options), options.normalize, &rows->findings)) {
    findings_append_note(&rows->note, &rows->findings);
    if (options.fail_if_grew) fail_if_grew(task, rows, &sides[SIDE_TARGET]);
  }
  for (Side side = SIDE_BASE; side < SIDE_COUNT; side++) runs_free(&sides[side]);
  options_free(&options);
  *count = rows->findings.count;
  return task_ok(task);
}

static Cell compare_cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const CompareRows *rows = pointer;
  const Finding *it = &rows->findings.items[row];
  switch (column) {
  case NAME: return cell_text(it->name);
  case BASE_SELF: return cell_real(it->self.of[SIDE_BASE]);
  case SELF_VALUE: return cell_real(it->self.of[SIDE_TARGET]);
  case BASE_CUMULATIVE: return cell_real(it->cumulative.of[SIDE_BASE]);
  case CUMULATIVE_VALUE: return cell_real(it->cumulative.of[SIDE_TARGET]);
  case DELTA_SELF: return cell_real(means_delta(it->self));
  case DELTA_CUMULATIVE: return cell_real(means_delta(it->cumulative));
  case CHANGE_PCT: return ratio_cell(means_delta(it->cumulative), it->cumulative.of[SIDE_BASE]);
  case P_VALUE:
    return rows->findings.basis == BASIS_SIZE || isnan(it->p_value) ? NULL_CELL
                                                                    : cell_real(it->p_value);
  case Z_SCORE:
    return rows->findings.basis == BASIS_SIZE || !isfinite(it->z_score) ? NULL_CELL
                                                                        : cell_real(it->z_score);
  case VERDICT:
    return it->verdict ? cell_text(text_of(it->verdict > 0 ? "grew" : "shrank")) : NULL_CELL;
  case IS_CAUSE: return cell_integer(it->is_cause);
  default: return rows->note.size ? cell_text(buffer_text(&rows->note)) : NULL_CELL;
  }
}

static void compare_clear(void *pointer) {
  CompareRows *rows = pointer;
  findings_free(&rows->findings);
  buffer_free(&rows->note);
}

const TableFunction FLAMEGRAPH_COMPARE = {
    .name = "flamegraph_compare",
    .columns = "name TEXT, base_self REAL, self_value REAL, base_cumulative REAL, "
               "cumulative_value REAL, delta_self REAL, delta_cumulative REAL, change_pct REAL, "
               "p_value REAL, verdict TEXT, is_cause INTEGER, note TEXT, z_score REAL, "
               "base HIDDEN, target HIDDEN, options HIDDEN",
    .first_argument = BASE,
    .argument_count = 3,
    .mistaken_for = (const int[]){-1, TARGET, -1},
    .rows_size = sizeof(CompareRows),
    .compute = compare_compute,
    .cell = compare_cell,
    .clear = compare_clear};

// ---- flamegraph_trend.

// clang-format off
enum {
  TREND_KEY, TREND_NAME, TREND_SELF, TREND_CUMULATIVE, TREND_SELF_PCT, TREND_CUMULATIVE_PCT,
  TREND_RUNS
};
// clang-format on

// There may be many millions of rows, so they keep a copy of the BLOB, and unpack only the run that
// is being read.
typedef struct {
  Runs runs;
  int64_t *ends;    // by run: the row after its last
  size_t current;   // run
  bool has_weights; // of that run
  RunWeights weights;
} TrendRows;

static bool trend_compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  TrendRows *rows = pointer;
  Options options;
  if (options_parse(call, arguments[1], OPTIONS_SCHEMA, &options) &&
      read_runs(task, runs_keep(task, &rows->runs, runs_argument(task, arguments[0])),
                &rows->runs) &&
      runs_check_weight(task, &rows->runs))
    rows->ends = NEW_UNSET(task, int64_t, rows->runs.all.count);
  options_free(&options);
  *count = 0;
  for (size_t run = 0; rows->ends && run < rows->runs.all.count; run++) {
    *count += 1 + rows->runs.all.items[run].function_count;
    rows->ends[run] = (int64_t)*count;
  }
  return task_ok(task);
}

static Cell trend_cell(Task *task, void *pointer, size_t row, int column) {
  TrendRows *rows = pointer;
  const Run *run = &rows->runs.all.items[rows->current];
  size_t from_end = (size_t)rows->ends[rows->current] - 1 - row;
  if (from_end > run->function_count) {
    rows->current = numbers_lower_bound(rows->ends, rows->runs.all.count, (int64_t)row + 1);
    rows->has_weights = false;
    run = &rows->runs.all.items[rows->current];
    from_end = (size_t)rows->ends[rows->current] - 1 - row;
  }
  if (column == TREND_KEY) return key_cell(&run->key);
  RunFunction function = {NO_STRING, run->total, run->total};
  if (from_end < run->function_count) {
    if (!rows->has_weights)
      rows->has_weights = run_unpack_functions(task, &rows->runs, run, &rows->weights);
    if (!rows->has_weights) return NULL_CELL;
    function = rows->weights.functions.items[run->function_count - 1 - from_end];
  }
  switch (column) {
  case TREND_NAME:
    return cell_text(function.name ? pool_text(&rows->runs.names, function.name)
                                   : TEXT(TOTAL_NAME));
  case TREND_SELF: return cell_amount(function.self, run->decimals);
  case TREND_CUMULATIVE: return cell_amount(function.cumulative, run->decimals);
  case TREND_SELF_PCT: return cell_percentage(function.self, run->magnitude);
  default: return cell_percentage(function.cumulative, run->magnitude);
  }
}

static void trend_clear(void *pointer) {
  TrendRows *rows = pointer;
  run_weights_free(&rows->weights);
  memory_free(rows->ends);
  runs_free(&rows->runs);
}

const TableFunction FLAMEGRAPH_TREND = {
    .name = "flamegraph_trend",
    .columns = "key, name TEXT, self_value NUMERIC, cumulative_value NUMERIC, self_pct REAL, "
               "cumulative_pct REAL, source HIDDEN, options HIDDEN",
    .first_argument = TREND_RUNS,
    .argument_count = 2,
    .rows_size = sizeof(TrendRows),
    .compute = trend_compute,
    .cell = trend_cell,
    .clear = trend_clear};

// ---- flamegraph_changes.

// clang-format off
enum {
  STEP_KEY, STEP_NAME, STEP_BEFORE, STEP_AFTER, STEP_DELTA_PCT, STEP_P_VALUE, STEP_CHANGE_PCT,
  STEP_MEASURE, STEP_RUNS
};
// clang-format on

typedef struct {
  Runs runs;
  Changes changes;
} ChangeRows;

static bool changes_compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  ChangeRows *rows = pointer;
  Options options;
  if (options_parse(call, arguments[1], OPTIONS_TEST, &options) &&
      read_runs(task, runs_argument(task, arguments[0]), &rows->runs) &&
      changes_find(task, &rows->runs, criteria_of(&options), &rows->changes) &&
      !changes_can_show(&rows->changes))
    task_fail(task,
              "too few runs or keys to tell: a change needs %d runs before its key and %d from it "
              "on. For two sets of runs, use flamegraph_compare",
              LEAST_LASTING_RUNS, LEAST_LASTING_RUNS);
  options_free(&options);
  *count = rows->changes.steps.count;
  // The rows outlive the BLOB, of which they need only the keys.
  for (size_t i = 0; i < rows->runs.all.count && task_tick(task, 1); i++) {
    RunKey *key = &rows->runs.all.items[i].key;
    if (key->type >= KEY_TEXT) key->bytes = runs_keep(task, &rows->runs, key->bytes);
  }
  return task_ok(task);
}

static Cell changes_cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const Changes *changes = &((const ChangeRows *)pointer)->changes;
  const Step *step = &changes->steps.items[row];
  switch (column) {
  case STEP_KEY: return key_cell(&history_run(&changes->history, step->run)->key);
  case STEP_NAME: return cell_text(step_name(&changes->history, step));
  case STEP_BEFORE: return cell_real(step->before);
  case STEP_AFTER: return cell_real(step->after);
  case STEP_DELTA_PCT: return ratio_cell(step->after - step->before, step->size_before);
  case STEP_P_VALUE: return cell_real(step->p_value);
  case STEP_CHANGE_PCT: return ratio_cell(step->after - step->before, step->before);
  default: return cell_text(text_of(step->is_self ? "self" : "cumulative"));
  }
}

static void changes_clear(void *pointer) {
  ChangeRows *rows = pointer;
  changes_free(&rows->changes);
  runs_free(&rows->runs);
}

const TableFunction FLAMEGRAPH_CHANGES = {
    .name = "flamegraph_changes",
    .columns = "key, name TEXT, before REAL, after REAL, delta_pct REAL, p_value REAL, "
               "change_pct REAL, measure TEXT, source HIDDEN, options HIDDEN",
    .first_argument = STEP_RUNS,
    .argument_count = 2,
    .rows_size = sizeof(ChangeRows),
    .compute = changes_compute,
    .cell = changes_cell,
    .clear = changes_clear};

// ---- flamegraph_trend_svg.

static bool run_trend_svg(Call *call, sqlite3_value **arguments, Buffer *out) {
  Task *task = &call->task;
  Options options;
  Runs runs = {0};
  Changes changes = {0};
  if (options_parse(call, arguments[1], OPTIONS_TEST | OPTIONS_PAGE, &options) &&
      read_runs(task, runs_argument(task, arguments[0]), &runs) &&
      changes_find(task, &runs, criteria_of(&options), &changes))
    render_trend(&changes, options.title, options.width, out);
  changes_free(&changes);
  runs_free(&runs);
  options_free(&options);
  return task_ok(task);
}

const ScalarFunction FLAMEGRAPH_TREND_SVG = {"flamegraph_trend_svg", 1, 2,
                                             .result_type = SQLITE_TEXT, .run = run_trend_svg};
