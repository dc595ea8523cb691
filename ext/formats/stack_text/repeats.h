// Notices a table of stacks that is printed a second time with all that it held the first time.
// Tracers print their tables in rising order, so a fall in the count starts another printing.
#pragma once

#include "base/pool.h"

// The hash of an entry so far, which starts as 0, and of one more of its lines.
static inline uint64_t entry_hash_add(uint64_t hash, Text line) {
  return hash * 31 + hash_text(line);
}

enum { WATCHED_ENTRIES = 16 };

// Starts zeroed.
typedef struct {
  struct {
    uint64_t hash;
    int64_t count;
    bool came_again;
  } watched[WATCHED_ENTRIES]; // the first entries of the first printing
  size_t watched_count, repeated_count, falls;
  int64_t latest_count;
} Repeats;

// Takes the table's next entry. True at most once: when each watched entry has come again, no
// lighter, before a third printing starts.
bool repeats_add(Repeats *repeats, uint64_t hash, int64_t count);
