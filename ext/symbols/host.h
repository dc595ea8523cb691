// The machine that we run on: its files, and whether it is the recorded one.
#pragma once

#include <limits.h>

#include "symbols/libraries.h"

typedef struct {
  char text[PATH_MAX]; // empty if it does not fit
} Path;

const char *path_printf(Path *path, const char *format, ...) PRINTF_LIKE(2);
// A file in the folder that perf's build-id cache has for an id: under `symfs`, else the user's.
const char *path_in_cache(Path *path, const char *symfs, Text build_id, const char *name);

// Opens a regular file of at least this size, and never a device or pipe. -1 otherwise, with errno
// set: to EINVAL for the wrong kind or size.
int host_open(const char *path, int64_t least_size);

// Whether the recording has the running kernel's build id, or without one its release and host.
bool host_runs_recorded_kernel(const Libraries *libraries);
