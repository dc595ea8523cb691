// Stable sorts. Most give an order of indices, and leave the columns where they are.
#pragma once

#include "base/memory.h"

static inline int number_compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

// Unlike llabs, it is right for INT64_MIN.
static inline uint64_t number_magnitude(int64_t value) {
  return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

static inline uint64_t common_divisor(uint64_t a, uint64_t b) {
  while (b) {
    uint64_t remainder = a % b;
    a = b;
    b = remainder;
  }
  return a;
}

bool numbers_ascend(const int64_t *numbers, size_t count);
// The first index whose number is at least `bound`, in ascending numbers.
size_t numbers_lower_bound(const int64_t *numbers, size_t count, int64_t bound);
// For lists that users give: it sorts in place, and cannot be interrupted.
void numbers_sort(int64_t *numbers, size_t count);
// The numbers must ascend.
bool numbers_contain(const int64_t *numbers, size_t count, int64_t number);

// The indices 0..count-1 by ascending key, in linear time. The caller frees them.
uint32_t *sort_by_key(Task *task, const int64_t *keys, size_t count);

typedef int (*IndexComparison)(const void *context, uint32_t a, uint32_t b);
bool sort_indices(Task *task, uint32_t *indices, size_t count, IndexComparison compare,
                  const void *context);

// Replaces the column that `pointer` points to, if not NULL, with its items in the given order.
bool column_reorder(Task *task, void *pointer, size_t item_size, const uint32_t *order,
                    size_t count);
// The same for one column of several, the widest first. Each moves to the block in *spare and
// leaves its own there, as fresh memory is dear. Start with NULL, and free the last.
bool column_reorder_with(Task *task, void *pointer, size_t item_size, const uint32_t *order,
                         size_t count, void **spare);
// Sorts the array that `pointer` points to. Its replacement has room for only `count` items.
bool sort_items(Task *task, void *pointer, size_t item_size, size_t count, IndexComparison compare,
                const void *context);
