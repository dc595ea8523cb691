// Once times are forgotten, one order for samples and processes. Samples are added up in the file's
// order while it is read, and in order of time afterwards, and both must pack to the same bytes.
#pragma once

#include "model/transform.h"

// Copies the processes of these samples ahead of them, so that they keep their order.
bool copy_processes_in_order(Copier *copier, const Selected *selections, size_t count);
// Orders the samples of each callsite by what their origins say. No series may be timed.
bool sort_sums(Task *task, Profile *profile);
