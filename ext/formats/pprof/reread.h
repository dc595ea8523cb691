// Writes a profile, and then gives what reading those bytes would. Most of that work would be to
// find the stacks again, so those are taken over, and only the rest is read.
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

// For a profile whose rows are summed, without times or CPUs. Lists the callsite of each sample
// that it writes in `callsites`, unless that is NULL or some callsite is on no sample's stack.
bool pprof_write_summed(const Profile *profile, Buffer *out, Indices *callsites);

// The frames of `written` must be in the form that the reader gives, and its callsites in
// depth-first order, as after merge_finish. It is left fit only to be freed. NULL on failure.
Profile *pprof_reread(Task *task, Text bytes, Profile *written, const Indices *callsites);
