// Call frame information: from the registers at an address to those of its caller.
#pragma once

#include "symbols/binary.h"

enum { MOST_REGISTERS = 32 };

// A thread's registers, by their DWARF numbers, and the copy of its stack.
typedef struct {
  uint64_t pc, values[MOST_REGISTERS];
  uint32_t known;       // a bit for each value
  unsigned count, sp;   // how many registers the machine has, and which points to the stack
  bool was_interrupted; // the pc is an instruction's, not a return address
  Text stack;
  uint64_t stack_start;
} Registers;

typedef enum {
  STEP_TAKEN,
  STEP_OUTERMOST,
  STEP_NO_RULE,
  STEP_PAST_COPY, // the caller's frame is beyond what was copied of the stack
  STEP_FAILED,
} StepResult;

typedef struct FrameRules FrameRules;

// False if the word is not in the copy.
bool registers_read_stack(const Registers *registers, uint64_t address, uint64_t *word);

// Moves the registers to the caller's, by the rule for an offset in the library's binary. Rules are
// kept in *rules, which starts as NULL.
StepResult frame_rules_step(Task *task, FrameRules **rules, uint32_t library, Binary *binary,
                            uint64_t file_offset, Registers *registers);
void frame_rules_free(FrameRules *rules);
