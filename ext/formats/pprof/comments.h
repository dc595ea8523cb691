// What pprof has no field for travels in comments that start with "#flamegraph ".
#pragma once

#include "base/buffer.h"
#include "model/builder.h"

// Interns the profile's comments in `comments`, in the order in which to write them.
bool comments_compose(Task *task, const Profile *profile, Pool *comments);

typedef struct {
  StringId name, unit;
  unsigned decimals;
  bool starts_series, is_default;
} SampleType;

// Applies a file's comments, which are strings of the builder, to the profile and its sample types.
// *is_ours tells whether we wrote the file.
bool comments_apply(Builder *builder, const Indices *comments, SampleType *types, size_t type_count,
                    bool *is_ours);
