#include "formats/perf_data/unwind.h"

#include <inttypes.h>

enum { MOST_FRAMES = 8192, NO_REGISTER = MOST_REGISTERS };

struct Machine {
  const char *name, *other_name;
  uint64_t recorded_mask; // the registers that perf records for unwinding
  unsigned count, sp, fp, link, perf_pc;
  uint8_t perf_numbers[MOST_REGISTERS]; // by DWARF number
  uint64_t address_mask;                // drops the signature of an authenticated pointer
};

static const Machine MACHINES[] = {
    {.name = "x86_64",
     .other_name = "amd64",
     .recorded_mask = 0xff0fff,
     .count = 17,
     .sp = 7,
     .fp = 6,
     .link = NO_REGISTER,
     .perf_pc = 8,
     .perf_numbers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
     .address_mask = UINT64_MAX},
    {.name = "aarch64",
     .other_name = "arm64",
     .recorded_mask = 0x1ffffffff,
     .count = 32,
     .sp = 31,
     .fp = 29,
     .link = 30,
     .perf_pc = 32,
     .perf_numbers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
     .address_mask = ((uint64_t)1 << 48) - 1},
};

// A file that was cut off names no machine, but its choice of registers does.
static const Machine *machine_of(Unwinder *unwinder, const Sample *sample) {
  if (unwinder->machine_was_chosen || !sample->register_mask) return unwinder->machine;
  unwinder->machine_was_chosen = true;
  Text name = profile_metadata(unwinder->history->libraries->builder->profile, TEXT("arch"));
  for (const Machine *machine = MACHINES; machine < MACHINES + COUNT_OF(MACHINES); machine++)
    if (name.size ? text_equals(name, text_of(machine->name)) ||
                        text_equals(name, text_of(machine->other_name))
                  : sample->register_mask == machine->recorded_mask)
      unwinder->machine = machine;
  return unwinder->machine;
}

static bool sample_register(const Sample *sample, unsigned perf_number, uint64_t *value) {
  uint64_t bit = (uint64_t)1 << perf_number;
  size_t index = (size_t)__builtin_popcountll(sample->register_mask & (bit - 1));
  *value = word_at(sample->registers, index);
  return sample->register_mask & bit;
}

static Registers load_registers(const Machine *machine, const Sample *sample) {
  Registers registers = {
      .count = machine->count, .sp = machine->sp, .was_interrupted = true, .stack = sample->stack};
  for (unsigned i = 0; i < machine->count; i++)
    if (sample_register(sample, machine->perf_numbers[i], &registers.values[i]))
      registers.known |= 1U << i;
  registers.stack_start = registers.values[machine->sp];
  return registers;
}

static const Region *region_at(const History *history, AddressSpace space, uint64_t address) {
  uint32_t region = address_space_find(&history->spaces, space, address).region;
  return region == NONE ? NULL : &history->regions.items[region];
}

// For code without rules, such as a JIT compiler's. Both machines keep the caller's frame pointer
// and the return address side by side.
static StepResult follow_frame_pointer(const Machine *machine, Registers *registers) {
  uint64_t frame = registers->values[machine->fp];
  if (!(registers->known >> machine->fp & 1) || frame < registers->values[machine->sp])
    return frame ? STEP_NO_RULE : STEP_OUTERMOST;
  if (!registers_read_stack(registers, frame, &registers->values[machine->fp]) ||
      !registers_read_stack(registers, frame + 8, &registers->pc))
    return STEP_PAST_COPY;
  registers->values[machine->sp] = frame + 16;
  registers->was_interrupted = false;
  return STEP_TAKEN;
}

// Sets *has_binary if the region is a file that could be read.
static StepResult follow_rule(Unwinder *unwinder, const Region *region, Registers *registers,
                              bool *has_binary) {
  Libraries *libraries = unwinder->history->libraries;
  Task *task = libraries->builder->task;
  Library *library = &libraries->list.items[region->library];
  Binary *binary = library_is_file(library) ? library_binary(task, libraries, library) : NULL;
  *has_binary = binary;
  uint64_t offset = registers->pc - !registers->was_interrupted - region->bias;
  return binary
             ? frame_rules_step(task, &unwinder->rules, region->library, binary, offset, registers)
             : STEP_NO_RULE;
}

// Moves to the caller. False at the end of the stack, after counting why if it is early.
static bool step(Unwinder *unwinder, AddressSpace space, Registers *registers) {
  const Machine *machine = unwinder->machine;
  const History *history = unwinder->history;
  uint64_t pc = registers->pc, sp = registers->values[machine->sp];
  bool is_innermost = registers->was_interrupted, has_binary = false;
  const Region *region = region_at(history, space, pc - !is_innermost);
  StepResult result = region ? follow_rule(unwinder, region, registers, &has_binary) : STEP_FAILED;
  if (region && !has_binary && library_is_file(&history->libraries->list.items[region->library])) {
    unwinder->no_binary++;
    return false;
  }
  if (result == STEP_NO_RULE && has_binary && is_innermost && machine->link != NO_REGISTER) {
    registers->pc = registers->values[machine->link]; // a PLT entry, most likely
    registers->was_interrupted = false;
    result = STEP_TAKEN;
  }
  if (result == STEP_NO_RULE) result = follow_frame_pointer(machine, registers);
  registers->pc &= machine->address_mask;
  if (result == STEP_OUTERMOST || (result == STEP_TAKEN && !registers->pc)) return false;
  uint64_t caller_sp = registers->values[machine->sp];
  bool has_moved = caller_sp > sp || registers->was_interrupted ||
                   (is_innermost && caller_sp == sp && registers->pc != pc);
  const Region *caller = region_at(history, space, registers->pc - !registers->was_interrupted);
  if (result == STEP_TAKEN && has_moved && caller && caller->is_code) return true;
  ++*(result == STEP_PAST_COPY ? &unwinder->past_copy : &unwinder->no_rule);
  return false;
}

bool unwind_stack(Unwinder *unwinder, const Sample *sample, AddressSpace space, Chain *chain) {
  Task *task = unwinder->history->libraries->builder->task;
  const Machine *machine = machine_of(unwinder, sample);
  uint64_t pc = 0;
  if (!machine || !sample_register(sample, machine->perf_pc, &pc)) {
    unwinder->other_machine++;
    return true;
  }
  Registers registers = load_registers(machine, sample);
  registers.pc = pc;
  for (size_t depth = 0; depth < MOST_FRAMES && task_tick(task, 4); depth++) {
    pc = registers.pc;
    bool is_return = !registers.was_interrupted, has_caller = step(unwinder, space, &registers);
    // As in perf, a caller is placed within its call. Nothing called a signal's trampoline.
    if (is_return && !(has_caller && registers.was_interrupted)) pc--;
    if (!VECTOR_PUSH(task, chain, (Link){pc, MODE_USER, false}) || !has_caller) break;
  }
  return task_ok(task);
}

uint64_t unwind_link_register(Unwinder *unwinder, const Sample *sample, AddressSpace space,
                              uint64_t pc) {
  const Machine *machine = machine_of(unwinder, sample);
  if (!machine || machine->link == NO_REGISTER) return 0;
  const Region *region = region_at(unwinder->history, space, pc);
  Registers registers = load_registers(machine, sample);
  registers.pc = pc;
  registers.known |= 1U << machine->sp | 1U << machine->fp;
  // With no stack to read, the step succeeds only if the return address is still in its register.
  bool has_binary = false;
  return region && follow_rule(unwinder, region, &registers, &has_binary) == STEP_TAKEN
             ? registers.pc & machine->address_mask
             : 0;
}

static void report(const Unwinder *unwinder, int64_t count, const char *cause) {
  if (count)
    builder_problem(unwinder->history->libraries->builder, NO_NUMBER,
                    "%" PRId64 " %s not unwound to the end: %s", count,
                    count == 1 ? "stack is" : "stacks are", cause);
}

bool unwinder_report(const Unwinder *unwinder) {
  report(unwinder, unwinder->other_machine, "only x86-64 and arm64 programs can be");
  report(unwinder, unwinder->past_copy,
         "too little of the stack was copied; record with a larger --call-graph dwarf,SIZE");
  report(unwinder, unwinder->no_binary, "a binary on the way could not be read");
  report(unwinder, unwinder->no_rule, "code on the way has no usable call frame information");
  return task_ok(unwinder->history->libraries->builder->task);
}

void unwinder_free(Unwinder *unwinder) { frame_rules_free(unwinder->rules); }
