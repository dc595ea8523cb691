// flamegraph_cpuprofiles: one .cpuprofile for each thread.
#include "formats/writers.h"
#include "functions/functions.h"
#include "functions/source.h"
#include "query/calls/extract.h"

enum { PID, TID, THREAD, CPUPROFILE, SOURCE };

typedef struct {
  Profile *profile;
  Buffer text;
  ThreadDocuments documents;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Rows *rows = pointer;
  Subject subject;
  if (subject_open(call, arguments, OPTIONS_OF_STACKS, &subject))
    rows->profile = profile_extract(&call->task, subject.source.indexed, &subject.options.query,
                                    EXTRACT_SAMPLES);
  subject_close(&subject);
  rows->text.task = &call->task;
  if (rows->profile) cpuprofiles_write(rows->profile, &rows->text, &rows->documents);
  *count = rows->documents.count;
  return task_ok(&call->task);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const Rows *rows = pointer;
  ThreadDocument document = rows->documents.items[row];
  const Thread *thread = &rows->profile->threads.items[document.thread];
  switch (column) {
  case PID: return cell_number(rows->profile->processes.items[thread->process].pid);
  case TID: return cell_number(thread->tid);
  case THREAD: return cell_text(profile_text(rows->profile, thread->name));
  default: return cell_text((Text){rows->text.data + document.start, document.size});
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  profile_free(rows->profile);
  buffer_free(&rows->text);
  memory_free(rows->documents.items);
}

const TableFunction FLAMEGRAPH_CPUPROFILES = {
    .name = "flamegraph_cpuprofiles",
    .columns =
        "pid INTEGER, tid INTEGER, thread TEXT, cpuprofile TEXT, source HIDDEN, options HIDDEN",
    .first_argument = SOURCE,
    .argument_count = 2,
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
