// Merges a frame-pointer and a DWARF recording of the same time as Intel PerfSpect does: for each
// process, the stacks of the side that saw deeper.
#pragma once

#include "model/builder.h"

// Adds the result to the builder, as a new series with one metric that is named and scaled like
// the default metric of `fp`. A stack's process is its root frame; a perf recording gets its
// process names as roots. Two empty sides are an error.
bool deepest_merge(Builder *builder, const Profile *fp, const Profile *dwarf);

// The same as a profile of its own, with the metadata, problems and lost samples of both sides.
Profile *deepest_profile(Task *task, const Profile *fp, const Profile *dwarf);
