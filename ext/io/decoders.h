// Opens files and memory as people save them: compressed, or with a byte order mark.
#pragma once

#include "io/input.h"

// Both undo gzip and zstd, drop a UTF-8 byte order mark, and turn UTF-16 with a mark into UTF-8.
// Offsets count decoded bytes. Memory is borrowed. NULL on failure.
Input *input_open_file(Task *task, const char *path);
Input *input_open_memory(Task *task, Text bytes);
