// Reports on a long read or import, as the option `progress` asks.
#pragma once

#include "sqlite/options.h"

// `done` and `total` count the file's bytes. An import spends half of them on reading the file and
// half on storing it, so that one bar serves for both.
typedef struct {
  Call *call;
  sqlite3_stmt *report; // NULL for stderr
  bool will_store, is_storing, has_printed;
  uint64_t done, total;
  int64_t last_report_ms;
} Progress;

// Call progress_end whatever happens.
bool progress_begin(Progress *progress, Call *call, const Options *options, bool will_store);
// Reports that all is done, unless the call has failed.
bool progress_complete(Progress *progress);
void progress_end(Progress *progress);
