// Reads any input through the reader that its content calls for.
#pragma once

#include "formats/readers.h"

// The profile in an input, or NULL.
Profile *format_read(Input *input, const ReadOptions *options);
