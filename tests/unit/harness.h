// Each *_test.c is a program of its own, which the harness runs and checks for leaks.
#pragma once

#include <check.h>

// A seeded generator, for property tests.
static inline uint32_t random_below(uint32_t *state, uint32_t limit) {
  *state = *state * 1664525 + 1013904223;
  return (*state >> 8) % limit;
}

// Defined by the test file.
void add_tests(TCase *tests);
