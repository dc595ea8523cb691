#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"

enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS };
enum { THREAD_WORTHY_ITEMS = 1 << 19 };

bool numbers_ascend(const int64_t *numbers, size_t count) {
  for (size_t i = 1; i < count; i++)
    if (numbers[i - 1] > numbers[i]) return false;
  return true;
}

size_t numbers_lower_bound(const int64_t *numbers, size_t count, int64_t bound) {
  size_t low = 0;
  while (low < count) {
    size_t middle = low + (count - low) / 2;
    if (numbers[middle] < bound)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

static int compare_numbers(const void *a, const void *b) {
  return number_compare(*(const int64_t *)a, *(const int64_t *)b);
}

void numbers_sort(int64_t *numbers, size_t count) {
  if (count) qsort(numbers, count, sizeof *numbers, compare_numbers);
}

bool numbers_contain(const int64_t *numbers, size_t count, int64_t number) {
  size_t at = numbers_lower_bound(numbers, count, number);
  return at < count && numbers[at] == number;
}

static size_t digit_of(int64_t key, int64_t lowest, unsigned shift) {
  return ((uint64_t)key - (uint64_t)lowest) >> shift & (DIGIT_VALUES - 1);
}

typedef struct {
  const int64_t *keys;
  int64_t lowest;
  uint32_t ends[DIGIT_VALUES + 1]; // of each digit's indices, after a pass
} Radix;

// A `from` of NULL stands for 0, 1, 2 and so on.
static inline __attribute__((always_inline)) void sort_by_digit(Radix *radix, unsigned shift,
                                                                const uint32_t *restrict from,
                                                                uint32_t *restrict into,
                                                                size_t count) {
  const int64_t *keys = radix->keys, lowest = radix->lowest;
  uint32_t *starts = memset(radix->ends, 0, sizeof radix->ends);
  for (size_t i = 0; i < count; i++)
    starts[digit_of(keys[from ? from[i] : i], lowest, shift) + 1]++;
  for (size_t digit = 1; digit < DIGIT_VALUES; digit++) starts[digit] += starts[digit - 1];
  for (size_t i = 0; i < count; i++) {
    uint32_t index = from ? from[i] : (uint32_t)i;
    into[starts[digit_of(keys[index], lowest, shift)]++] = index;
  }
}

// The passes move the indices between `order` and `spare`, and leave them in `order`.
static void sort_by_low_bits(Task *task, Radix *radix, unsigned bits, uint32_t *order, size_t count,
                             Indices *spare) {
  if (count < 2 || !VECTOR_RESERVE(task, spare, count)) return;
  uint32_t *from = order, *into = spare->items;
  for (unsigned shift = 0; shift < bits && task_tick(task, count); shift += DIGIT_BITS) {
    sort_by_digit(radix, shift, from, into, count);
    uint32_t *sorted = into;
    into = from;
    from = sorted;
  }
  if (from != order) memcpy(order, from, count * sizeof *order);
}

// Passes over very many keys wait for memory. Put in piles by their highest digit, they fit the
// cache, and each core can take some of the piles.
typedef struct {
  Radix piles;
  unsigned low_bits, parts;
  uint32_t *order;
  size_t count;
} Piles;

static void sort_piles(Task *task, void *shared, unsigned part) {
  const Piles *all = shared;
  Radix radix = all->piles;
  Indices spare = {0};
  for (size_t digit = 0, start = 0; digit < DIGIT_VALUES; start = all->piles.ends[digit++])
    if (start * all->parts / all->count == part)
      sort_by_low_bits(task, &radix, all->low_bits, all->order + start,
                       all->piles.ends[digit] - start, &spare);
  VECTOR_FREE(&spare);
}

static void sort_unsorted(Task *task, const int64_t *keys, uint32_t *order, size_t count) {
  enum { PILE_WORTHY_KEYS = 1 << 20 };
  int64_t lowest = INT64_MAX, highest = INT64_MIN;
  for (size_t i = 0; i < count; i++) {
    if (keys[i] < lowest) lowest = keys[i];
    if (keys[i] > highest) highest = keys[i];
  }
  unsigned bits = 64 - (unsigned)__builtin_clzll((uint64_t)highest - (uint64_t)lowest);
  Radix radix = {.keys = keys, .lowest = lowest};
  if (count >= PILE_WORTHY_KEYS && bits > 2 * DIGIT_BITS) {
    Piles all = {radix, bits - DIGIT_BITS, parallel_parts(task, count, THREAD_WORTHY_ITEMS), order,
                 count};
    sort_by_digit(&all.piles, all.low_bits, NULL, order, count);
    parallel_run(task, all.parts, sort_piles, &all);
    return;
  }
  Indices spare = {0};
  for (size_t i = 0; i < count; i++) order[i] = (uint32_t)i;
  sort_by_low_bits(task, &radix, bits, order, count, &spare);
  VECTOR_FREE(&spare);
}

uint32_t *sort_by_key(Task *task, const int64_t *keys, size_t count) {
  uint32_t *order = NEW_UNSET(task, uint32_t, count);
  if (!order) return NULL;
  if (numbers_ascend(keys, count)) {
    for (size_t i = 0; i < count; i++) order[i] = (uint32_t)i;
    return order;
  }
  sort_unsorted(task, keys, order, count);
  if (task_ok(task)) return order;
  memory_free(order);
  return NULL;
}

bool sort_indices(Task *task, uint32_t *indices, size_t count, IndexComparison compare,
                  const void *context) {
  uint32_t few[64], *left = count <= COUNT_OF(few) ? few : NEW_UNSET(task, uint32_t, count);
  for (size_t run = 1; left && run < count; run *= 2) {
    for (size_t start = 0; start + run < count && task_tick(task, run); start += 2 * run) {
      size_t right = start + run, end = right + run < count ? right + run : count;
      if (run > 1 && compare(context, indices[right], indices[right - 1]) >= 0) continue;
      memcpy(left, indices + start, run * sizeof *left);
      for (size_t taken = 0, to = start; taken < run; to++) {
        bool right_first = right < end && compare(context, indices[right], left[taken]) < 0;
        indices[to] = right_first ? indices[right++] : left[taken++];
      }
    }
  }
  if (left != few) memory_free(left);
  return task_ok(task);
}

// Inlined for a constant size, each copy is one move.
static inline __attribute__((always_inline)) void
gather(char *into, const char *items, size_t item_size, const uint32_t *order, size_t count) {
  for (size_t i = 0; i < count; i++)
    memcpy(into + i * item_size, items + order[i] * item_size, item_size);
}

typedef struct {
  char *into;
  const char *items;
  size_t item_size, count;
  const uint32_t *order;
  unsigned parts;
} Reordering;

static void gather_part(Task *task, void *shared, unsigned part) {
  const Reordering *all = shared;
  size_t first = all->count * part / all->parts,
         count = all->count * (part + 1) / all->parts - first;
  char *into = all->into + first * all->item_size;
  if (all->item_size == sizeof(uint32_t))
    gather(into, all->items, sizeof(uint32_t), all->order + first, count);
  else if (all->item_size == sizeof(uint64_t))
    gather(into, all->items, sizeof(uint64_t), all->order + first, count);
  else
    gather(into, all->items, all->item_size, all->order + first, count);
  task_tick(task, count);
}

bool column_reorder_with(Task *task, void *pointer, size_t item_size, const uint32_t *order,
                         size_t count, void **spare) {
  char *column = NULL;
  memcpy(&column, pointer, sizeof column);
  if (!column) return true;
  if (!memory_resize(task, spare, count, item_size)) return false;
  Reordering all = {*spare, column, item_size,
                    count,  order,  parallel_parts(task, count, THREAD_WORTHY_ITEMS)};
  if (!parallel_run(task, all.parts, gather_part, &all)) return false;
  memcpy(pointer, spare, sizeof *spare);
  *spare = column;
  return true;
}

bool column_reorder(Task *task, void *pointer, size_t item_size, const uint32_t *order,
                    size_t count) {
  void *spare = NULL;
  bool is_done = column_reorder_with(task, pointer, item_size, order, count, &spare);
  memory_free(spare);
  return is_done;
}

bool sort_items(Task *task, void *pointer, size_t item_size, size_t count, IndexComparison compare,
                const void *context) {
  uint32_t *order = NEW_UNSET(task, uint32_t, count);
  for (uint32_t i = 0; order && i < count; i++) order[i] = i;
  bool is_sorted = order && sort_indices(task, order, count, compare, context) &&
                   column_reorder(task, pointer, item_size, order, count);
  memory_free(order);
  return is_sorted;
}
