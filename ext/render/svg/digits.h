// Numbers for the picture's script, as characters that need no escape in JSON, XML or HTML.
//
// A number is written in base 44, highest digit first. Its last digit comes from the first half of
// DIGITS and the others from the second, so nothing has to separate two numbers.
#pragma once

#include "base/buffer.h"

#define DIGITS                                                                                     \
  "#$%'()*+,-./0123456789:;=?@ABCDEFGHIJKLMNOPQ"                                                   \
  "RSTUVWXYZ[]^_`abcdefghijklmnopqrstuvwxyz{|}~"

enum { DIGIT_COUNT = sizeof DIGITS - 1, DIGIT_BASE = DIGIT_COUNT / 2, MOST_DIGITS = 12 };

// Returns the end of what it wrote.
static inline char *put_digits(char *into, uint64_t number) {
  size_t last = 0;
  for (uint64_t rest = number; rest >= DIGIT_BASE; rest /= DIGIT_BASE) last++;
  into[last] = DIGITS[number % DIGIT_BASE];
  for (size_t at = last; at-- > 0;) {
    number /= DIGIT_BASE;
    into[at] = DIGITS[DIGIT_BASE + number % DIGIT_BASE];
  }
  return into + last + 1;
}

static inline void append_digits(Buffer *out, const uint64_t *numbers, size_t count) {
  char *end = buffer_reserve(out, count * MOST_DIGITS);
  for (size_t i = 0; end && i < count; i++) end = put_digits(end, numbers[i]);
  if (end) out->size = (size_t)(end - out->data);
}

// 0, -1, 1, -2, ... as 0, 1, 2, 3, ...
static inline uint64_t fold_sign(int64_t number) {
  return number < 0 ? ~((uint64_t)number * 2) : (uint64_t)number * 2;
}
