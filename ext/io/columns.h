// Columns of integers, small enough to keep and quick to read back. docs/formats/packed.md draws
// the bytes.
//
// A column is cut into blocks that are coded apart, so threads can share the work and a block fits
// the processor's cache. A block's values first become small codes, in the way that the caller
// chooses. The codes' low bytes then form one plane, their second bytes another, and so on, and
// each plane is compressed by itself.
#pragma once

#include "base/buffer.h"
#include "io/compression.h"

typedef enum {
  CODING_PLAIN,
  CODING_DELTA,     // for values that mostly ascend
  CODING_FIRST_USE, // for indices of things that are numbered as they are first used
  CODING_OPTIONAL,  // for values that are often INT64_MIN, and otherwise small
} Coding;

// `count` integers of 4 or 8 bytes, `stride` bytes apart: an array, or one field of an array.
typedef struct {
  void *first;
  size_t count, size, stride;
  const uint32_t *renumbered; // if not NULL, each is written as this has it
} Integers;

#define INTEGERS(array, count)                                                                     \
  ((Integers){(array), (count), sizeof *(array), sizeof *(array), NULL})

// What a thread needs to code blocks. Zeroed, it is ready for use.
typedef struct {
  Zstd zstd;
  VECTOR(uint64_t) codes;
  VECTOR(char) planes;
} ColumnCoder;

void column_coder_free(ColumnCoder *coder);

// ---- Writing. Neither the count nor the size of a text is written: the reader must know them.

bool column_write(Buffer *out, ColumnCoder *coder, Coding coding, Integers integers);
// A column in which every value is this one.
bool column_write_constant(Buffer *out, int64_t value, size_t count);
bool column_write_text(Buffer *out, ColumnCoder *coder, Text text);

// ---- Reading. Each takes its bytes off *rest, and fails the task for any that make no sense.

// Every value must be below `limit`, taken as unsigned and at most 2^32; 0 stands for no limit.
bool column_read(Task *task, Text *rest, ColumnCoder *coder, uint64_t limit, Integers integers);
bool column_skip(Task *task, Text *rest, size_t count);
// Takes the column only if it is what column_write_constant writes for this value.
bool column_take_constant(Text *rest, int64_t value, size_t count);
bool column_read_text(Task *task, Text *rest, ColumnCoder *coder, char *into, size_t size);

// Whether `rest` is long enough to hold a column of this many values, however well they compress.
bool column_may_fit(Text rest, uint64_t count);

// Numbers outside columns: varints, the signed ones zigzagged.
void number_write(Buffer *out, int64_t number);
int64_t number_read(Task *task, Text *rest);
