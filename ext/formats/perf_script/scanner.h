// Finds the call stacks in `perf script` text and numbers them and their lines, equal text getting
// equal numbers. That is most of the work of reading, and it needs nothing from the reader, so it
// can run ahead on another thread.
#pragma once

#include "base/pool.h"

// Indented lines from one that starts with a tab up to an empty one.
typedef struct {
  uint64_t offset; // in the input
  uint32_t size, line_count;
  uint32_t first_line; // in the scan's lines; NONE if the stack was recalled in one piece
  StringId id;
} ScannedStack;

// The stacks that lie wholly within one slice of the input.
typedef struct {
  VECTOR(ScannedStack) stacks;
  Indices line_ids, line_sizes; // a size includes the line's end
} Scan;

// A zeroed scanner has seen nothing.
typedef struct {
  Pool lines;
  Pool stacks; // arrays of line ids
  // The whole text of stacks that came more than once, up to a fixed amount.
  Pool repeated;
  Indices stack_by_repeated;
  size_t repeated_bytes;
  VECTOR(Text) texts;
} Scanner;

// Replaces *scan. The slice is shorter than 4 GiB and starts at `offset`, where a line starts.
bool scanner_run(Task *task, Scanner *scanner, Text slice, uint64_t offset, Scan *scan);

void scanner_free(Scanner *scanner);
void scan_free(Scan *scan);
