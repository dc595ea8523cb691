// Call chains from the registers and stack that `perf record --call-graph dwarf` keeps.
#pragma once

#include "formats/perf_data/history.h"
#include "symbols/frame_rules.h"

// One address of a call chain.
typedef struct {
  uint64_t address;
  uint8_t mode; // a CpuMode
  bool is_return;
} Link;

typedef VECTOR(Link) Chain; // innermost first

typedef struct Machine Machine;

// Start with `{.history = history}`.
typedef struct {
  History *history;
  FrameRules *rules;
  bool machine_was_chosen;
  const Machine *machine; // NULL for one that we cannot unwind
  // Stacks that end early, by cause.
  int64_t other_machine, past_copy, no_binary, no_rule;
} Unwinder;

// Appends the user part of the sample's stack.
bool unwind_stack(Unwinder *unwinder, const Sample *sample, AddressSpace space, Chain *chain);

// On arm64 a function that calls no other keeps its caller in a register, where frame pointers do
// not lead. Gives that return address for the sample's innermost user frame, or 0.
uint64_t unwind_link_register(Unwinder *unwinder, const Sample *sample, AddressSpace space,
                              uint64_t pc);

// Lists the stacks that end early as problems.
bool unwinder_report(const Unwinder *unwinder);
void unwinder_free(Unwinder *unwinder);
