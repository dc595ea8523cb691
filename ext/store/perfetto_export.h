// A shorter way to the samples of a `trace_processor export sqlite` file.
#pragma once

#include "sqlite/call.h"

// There perf_sample is a view with three joins and no index. Two of them only find the CPU, and
// take half of the time. If that is the perf_sample which SQLite would find, this gives a subquery
// for its ts, utid and callsite_id, for sqlite3_free. Otherwise NULL.
char *perfetto_export_samples(Call *call);
