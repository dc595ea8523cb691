// Reads any input through the reader that its content calls for.
#pragma once

#include "formats/readers.h"

// Fails, with a list of the formats, unless one has this name.
bool format_check_name(Task *task, const char *name);

// The profile in an input, or NULL.
Profile *format_read(Input *input, const ReadOptions *options);
