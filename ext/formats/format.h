// Reads any input through the reader that its content calls for.
#pragma once

#include "formats/readers.h"

// Fails, with a list of the formats, unless one has this name.
bool format_check_name(Task *task, const char *name);

// For a path that could not be read: if it is some profiler's folder, adds what to do to the error.
void format_explain_folder(Task *task, const char *path);

// The profile in an input, or NULL.
Profile *format_read(Input *input, const ReadOptions *options);
