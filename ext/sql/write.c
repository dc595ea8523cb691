// flamegraph_read, and the functions that write a source in some format.
#include "analysis/extract.h"
#include "formats/writers.h"
#include "sql/functions.h"
#include "sql/progress.h"
#include "sql/source.h"

typedef bool (*Writer)(const Profile *profile, Buffer *out);

static bool write_result(Task *task, sqlite3_context *context, IndexedProfile *indexed,
                         const Query *query, Extraction extraction, Writer write) {
  bool is_pprof = extraction == EXTRACT_METRICS;
  Profile *extracted =
      is_pprof && query_takes_all(query) ? NULL : profile_extract(task, indexed, query, extraction);
  Buffer out = {.task = task};
  if (task_ok(task)) write(extracted ? extracted : indexed->profile, &out);
  profile_free(extracted);
  return result_buffer(context, &out, is_pprof ? SQLITE_BLOB : SQLITE_TEXT);
}

static bool run_read(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  Options options;
  Progress progress = {0};
  IndexedProfile indexed = {0};
  if (options_parse(call, arguments[1], OPTIONS_OF_SAMPLES | OPTIONS_FILE, &options) &&
      progress_begin(&progress, call, &options, false)) {
    // Times and CPUs are selected while reading. The rest waits, as a file may tell names late.
    Query rest = options.query;
    const Selection *selection = &options.query.selection;
    Summary summary = {selection->window, selection->cpus.items ? &selection->cpus : NULL};
    rest.selection.window = WHOLE_WINDOW;
    rest.selection.cpus = (Numbers){0};
    options.read.summary = &summary;
    indexed.profile = source_read(call, arguments[0], &options.read);
    if (indexed.profile && progress_complete(&progress))
      write_result(&call->task, context, &indexed, &rest, EXTRACT_METRICS, pprof_write);
  }
  indexed_free(&indexed);
  progress_end(&progress);
  options_free(&options);
  return task_ok(&call->task);
}

const SqlFunction FLAMEGRAPH_READ = {.name = "flamegraph_read",
                                     .least_arguments = 1,
                                     .most_arguments = 2,
                                     .has_side_effects = true,
                                     .run = run_read};

static bool run_writer(Call *call, sqlite3_context *context, sqlite3_value **arguments,
                       Extraction extraction, Writer write) {
  Subject subject;
  if (subject_open(call, arguments, OPTIONS_OF_STACKS, &subject))
    write_result(&call->task, context, subject.source.indexed, &subject.options.query, extraction,
                 write);
  subject_close(&subject);
  return task_ok(&call->task);
}

static bool run_pprof(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  return run_writer(call, context, arguments, EXTRACT_METRICS, pprof_write);
}

static bool run_folded(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  return run_writer(call, context, arguments, EXTRACT_NAMES, folded_write);
}

static bool run_speedscope(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  return run_writer(call, context, arguments, EXTRACT_SAMPLES, speedscope_write);
}

static bool run_trace_events(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  return run_writer(call, context, arguments, EXTRACT_SAMPLES, trace_events_write);
}

const SqlFunction FLAMEGRAPH_PPROF = {
    .name = "flamegraph_pprof", .most_arguments = 2, .run = run_pprof};
const SqlFunction FLAMEGRAPH_FOLDED = {
    .name = "flamegraph_folded", .most_arguments = 2, .run = run_folded};
const SqlFunction FLAMEGRAPH_SPEEDSCOPE = {
    .name = "flamegraph_speedscope", .most_arguments = 2, .run = run_speedscope};
const SqlFunction FLAMEGRAPH_TRACE_EVENTS = {
    .name = "flamegraph_trace_events", .most_arguments = 2, .run = run_trace_events};
