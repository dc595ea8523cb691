// flamegraph_read, and the functions that write a source in some format.
#include "formats/writers.h"
#include "functions/functions.h"
#include "functions/source.h"
#include "query/calls/extract.h"
#include "sqlite/progress.h"

typedef bool (*Writer)(const Profile *profile, Buffer *out);

static void write_profile(Buffer *out, IndexedProfile *indexed, const Query *query,
                          Extraction extraction, Writer write) {
  Task *task = out->task;
  bool is_pprof = extraction == EXTRACT_METRICS;
  Profile *extracted =
      is_pprof && query_takes_all(query) ? NULL : profile_extract(task, indexed, query, extraction);
  if (task_ok(task)) write(extracted ? extracted : indexed->profile, out);
  profile_free(extracted);
}

static bool write_result(Task *task, sqlite3_context *context, IndexedProfile *indexed,
                         const Query *query, Extraction extraction, Writer write) {
  Buffer out = {.task = task};
  write_profile(&out, indexed, query, extraction, write);
  return result_buffer(context, &out, extraction == EXTRACT_METRICS ? SQLITE_BLOB : SQLITE_TEXT);
}

static bool read_profile(Call *call, sqlite3_value **arguments, Buffer *out) {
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
      write_profile(out, &indexed, &rest, EXTRACT_METRICS, pprof_write);
  }
  indexed_free(&indexed);
  progress_end(&progress);
  options_free(&options);
  return task_ok(&call->task);
}

// A BLOB that the statement and its results share. Its bytes follow the count of references.
static size_t *blob_references(void *bytes) { return (size_t *)bytes - 1; }

static void blob_release(void *bytes) {
  if (!--*blob_references(bytes)) memory_free(blob_references(bytes));
}

typedef struct {
  char *bytes;
  size_t size;
} KeptBlob;

static void free_kept(void *kept) {
  blob_release(((KeptBlob *)kept)->bytes);
  memory_free(kept);
}

static KeptBlob *read_blob(Call *call, sqlite3_value **arguments) {
  size_t references = 1;
  Buffer out = {.task = &call->task};
  buffer_append(&out, BYTES_OF(references));
  KeptBlob *kept = read_profile(call, arguments, &out) ? NEW(&call->task, KeptBlob, 1) : NULL;
  if (kept)
    *kept = (KeptBlob){out.data + sizeof references, out.size - sizeof references};
  else
    buffer_free(&out);
  return kept;
}

// A join evaluates an argument for each outer row, and a pipe can be read only once. So the result
// stays with the statement, which drops data of an argument that is not constant.
static bool run_read(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  KeptBlob *kept = sqlite3_get_auxdata(context, 0);
  bool is_kept = kept && (!arguments[1] || sqlite3_get_auxdata(context, 1));
  if (!is_kept) kept = read_blob(call, arguments);
  if (!kept) return false;
  ++*blob_references(kept->bytes);
  sqlite3_result_blob64(context, kept->bytes, kept->size, blob_release);
  if (is_kept) return true;
  if (arguments[1]) sqlite3_set_auxdata(context, 1, context, NULL); // only its presence counts
  sqlite3_set_auxdata(context, 0, kept, free_kept);
  return true;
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
