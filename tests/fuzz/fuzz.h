// What every fuzz target shares.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming)
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
// NOLINTEND(readability-identifier-naming)

// Each program defines these two. `name` is the NAME of the argument --target=NAME, or NULL.
void target_start(const char *name);
void target_run(const char *data, size_t size);

// Ends the run as a finding.
_Noreturn void finding(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define EXPECT(condition)                                                                          \
  ((condition) ? (void)0 : finding("%s:%d: expected %s", __FILE__, __LINE__, #condition))
