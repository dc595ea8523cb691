// A new profile that holds what a query asks for, so that writers need know nothing of options.
#pragma once

#include "query/calls/call_tree.h"

typedef enum {
  // Every metric unless one is named; no times. Frames stay as they are unless the query shapes or
  // filters them.
  EXTRACT_METRICS,
  // The rest have the selected metric alone, and frames that are each one function.
  EXTRACT_SAMPLES, // every sample, with its time
  EXTRACT_NAMES,   // one row for each stack; a name includes the line or address that sets it apart
} Extraction;

// Whether EXTRACT_METRICS would change nothing that pprof keeps.
bool query_takes_all(const Query *query);

Profile *profile_extract(Task *task, IndexedProfile *indexed, const Query *query,
                         Extraction extraction);
