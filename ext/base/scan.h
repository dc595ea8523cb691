// Passes over many bytes at once. Each has a plain version, and one with vector instructions that
// is chosen at run time where the processor has them.
#pragma once

#include "base/memory.h"
#include "base/text.h"

// Replaces *places with the position of each such byte in a text that is shorter than 4 GiB.
bool scan_find_all(Task *task, Text text, char byte, Indices *places);
// How many bytes at their starts are the same.
size_t scan_shared_prefix(Text a, Text b);

// What those two do on a processor without the instructions.
bool scan_find_all_plainly(Task *task, Text text, char byte, Indices *places);
size_t scan_shared_prefix_plainly(Text a, Text b);
