// Remembers a number for each text. One thread adds while any others look up, without locks, so a
// look-up on another thread may miss the latest texts. A zeroed memo is empty.
//
// The table is open-addressed. A slot points to the size and the bytes of a copy of its text, and
// is filed under a quick hash of a few of those bytes or, if that is taken, under a hash of them
// all. Nothing moves or is freed before the end: a table that was outgrown may still have readers.
#pragma once

#include <stdatomic.h>

#include "base/memory.h"
#include "base/text.h"

typedef struct MemoTable MemoTable;

typedef struct {
  size_t count;
  VECTOR(void *) blocks; // every table and every block of copies
  char *unused;          // in the newest block of copies
  size_t unused_size, block_size;
  char apart[64]; // keeps what the adding thread writes from the cache line that all threads read
  _Atomic(MemoTable *) table;
} Memo;

// The text is absent, and shorter than 4 GiB. The number is not NONE.
bool memo_add(Task *task, Memo *memo, Text text, uint32_t number);
// NONE if absent.
uint32_t memo_find(const Memo *memo, Text text);
// The same for each text in turn, and faster once the memo outgrows the processor's cache.
void memo_find_all(const Memo *memo, const Text *texts, size_t count, uint32_t *numbers);
void memo_free(Memo *memo);
