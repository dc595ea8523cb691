// flamegraph_info: one row about a profile.
#include "functions/functions.h"
#include "functions/source.h"
#include "query/calls/summary.h"

enum { FORMAT, SAMPLES, LOST_SAMPLES, PROBLEMS, UNKNOWN_PCT, TS_START, TS_END, METADATA, SOURCE };

typedef struct {
  Subject subject;
  ProfileSummary summary;
  Buffer metadata;
} Rows;

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Rows *rows = pointer;
  *count = 1;
  if (!subject_open(call, arguments, OPTIONS_OF_SAMPLES, &rows->subject)) return false;
  rows->metadata.task = &call->task;
  append_metadata_json(&rows->metadata, rows->subject.profile);
  return profile_summarize(&call->task, rows->subject.profile,
                           &rows->subject.options.query.selection, &rows->summary);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  (void)task, (void)row;
  const Rows *rows = pointer;
  const Profile *profile = rows->subject.profile;
  switch (column) {
  case FORMAT: return cell_text(profile_text(profile, profile->format));
  case SAMPLES: return cell_integer(rows->summary.samples);
  case LOST_SAMPLES: return cell_integer(profile->lost_samples);
  case PROBLEMS: return cell_integer(profile->problem_count);
  case UNKNOWN_PCT: return cell_percentage(rows->summary.unknown_weight, rows->summary.weight);
  case TS_START: return cell_number(rows->summary.first_ts);
  case TS_END: return cell_number(rows->summary.last_ts);
  default: return cell_text(buffer_text(&rows->metadata));
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  buffer_free(&rows->metadata);
  subject_close(&rows->subject);
}

const TableFunction FLAMEGRAPH_INFO = {
    .name = "flamegraph_info",
    .columns = "format TEXT, samples INTEGER, lost_samples INTEGER, problems INTEGER, "
               "unknown_pct REAL, ts_start INTEGER, ts_end INTEGER, metadata TEXT, source HIDDEN, "
               "options HIDDEN",
    .first_argument = SOURCE,
    .argument_count = 2,
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .clear = clear};
