// Opens files and memory as people save them: compressed, or with a byte order mark.
#pragma once

#include "io/input.h"

// These undo gzip, zstd, xz, bzip2 and lz4, drop a UTF-8 byte order mark, and turn UTF-16 with a
// mark into UTF-8. Offsets count decoded bytes. Memory is borrowed. NULL on failure.
Input *input_open_file(Task *task, const char *path);
Input *input_open_memory(Task *task, Text bytes);
// Takes the input over, also on failure. It may be NULL.
Input *input_decode(Input *input);

// ---- The limits on decoding.

// How much has been taken of the file or BLOB that is under all of an input's decoders.
uint64_t input_source_bytes(const Input *input);
// These fail the task if a decoder has given too much, or one more would be one too many.
bool input_may_expand(const Input *input);
bool input_may_take_layer(const Input *input);
