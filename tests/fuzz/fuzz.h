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

// What follows `flag` in the argument that starts with it, or NULL. libFuzzer ignores "--" flags.
const char *flag_value(char **arguments, const char *flag);

// Each program defines these two.
void target_start(char **arguments);
void target_run(const char *data, size_t size);

// Ends the run as a finding.
_Noreturn void finding(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define EXPECT(condition)                                                                          \
  ((condition) ? (void)0 : finding("%s:%d: expected %s", __FILE__, __LINE__, #condition))
