// pprof's rule for the frames that a file asks viewers to leave out, such as an allocator's own.
#pragma once

#include "model/profile.h"

// By callsite: how many of its frame's functions stay, counted from the outermost. The caller frees
// them. NULL on failure, and if the profile has no `drop_frames`.
uint32_t *drop_frames_apply(Task *task, const Profile *profile);
