// Arithmetic on columns that are either integers or reals.
#pragma once

#include <math.h>

#include "view/types.h"

static inline void *amounts_data(Amounts amounts) {
  return amounts.reals ? (void *)amounts.reals : (void *)amounts.integers;
}

static inline void amounts_free(Amounts amounts) { memory_free(amounts_data(amounts)); }

// `count` unset items of the same kind as `model`. Without data on failure.
static inline Amounts amounts_like(Task *task, Amounts model, size_t count) {
  if (model.reals) return (Amounts){.reals = NEW_UNSET(task, double, count)};
  return (Amounts){.integers = NEW_UNSET(task, int64_t, count)};
}

static inline Amounts amounts_zeroed_like(Task *task, Amounts model, size_t count) {
  if (model.reals) return (Amounts){.reals = NEW(task, double, count)};
  return (Amounts){.integers = NEW(task, int64_t, count)};
}

static inline double amount_as_real(Amounts amounts, size_t at) {
  return amounts.reals ? amounts.reals[at] : (double)amounts.integers[at];
}

static inline bool amount_is_zero(Amounts amounts, size_t at) {
  return amounts.reals ? amounts.reals[at] == 0 : amounts.integers[at] == 0;
}

// An amount of either kind as 64 bits, to be moved about. Zero is 0, and amounts that are not
// negative are in the same order as their bits.
static inline int64_t amount_bits(Amounts amounts, size_t at) {
  int64_t bits = 0;
  memcpy(&bits, (const int64_t *)amounts_data(amounts) + at, sizeof bits);
  return bits;
}

static inline void amount_set_bits(Amounts amounts, size_t at, int64_t bits) {
  memcpy((int64_t *)amounts_data(amounts) + at, &bits, sizeof bits);
}

// to[at] += from[from_at]. True if it overflowed.
static inline bool amount_add(Amounts to, size_t at, Amounts from, size_t from_at) {
  if (to.integers)
    return __builtin_add_overflow(to.integers[at], amount_bits(from, from_at), &to.integers[at]);
  return to.reals && !isfinite(to.reals[at] += amount_as_real(from, from_at));
}

static inline bool amounts_check(Task *task, bool overflowed) {
  return !overflowed || task_overflow(task);
}

// Adds each of `count` items to the item of `to` that `target` names, if any. True if a sum
// overflowed.
static inline bool amounts_scatter(Amounts to, Amounts from, const uint32_t *target, size_t count) {
  bool overflowed = false;
  for (size_t i = 0; i < count; i++)
    if (target[i] != NONE) overflowed |= amount_add(to, target[i], from, i);
  return overflowed;
}
