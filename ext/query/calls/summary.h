// The figures that describe a profile as a whole.
#pragma once

#include "query/calls/query.h"

typedef struct {
  // What the count metrics add up to; without any, the allocations; without those, the rows.
  int64_t samples;
  int64_t first_ts, last_ts; // NO_NUMBER without timestamps
  // Of the selected metric: all weight, and the weight whose innermost frame has no name.
  int64_t weight, unknown_weight;
} ProfileSummary;

// Counts the samples of all metrics, unless the selection names one.
bool profile_summarize(Task *task, const Profile *profile, const Selection *selection,
                       ProfileSummary *summary);

// A JSON object.
void append_metadata_json(Buffer *out, const Profile *profile);
void append_labels_json(Buffer *out, const Profile *profile, StringId labels);
