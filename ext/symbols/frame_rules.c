#include "symbols/frame_rules.h"

#include "io/fields.h"
#include "symbols/elf_file.h"

bool registers_read_stack(const Registers *registers, uint64_t address, uint64_t *word) {
  uint64_t at = address - registers->stack_start;
  if (at >= registers->stack.size || registers->stack.size - at < 8) return false;
  *word = word_at(text_from(registers->stack, (size_t)at), 0);
  return true;
}

#if WITH_LIBDW

#include <dwarf.h>
#include <stdlib.h>

enum { FRAME_ADDRESS = MOST_REGISTERS, MOST_OPERATIONS = 64, OFFSET_BITS = 40 };

// How to find one register, or the frame's address, in a DWARF expression.
typedef struct {
  uint32_t target, first_operation, operation_count;
} Recipe;

typedef struct {
  StepResult verdict;                  // STEP_TAKEN if there are recipes to follow
  uint32_t first_recipe, recipe_count; // the frame's address is first
  uint32_t return_register;
  bool is_signal_frame;
} Rule;

struct FrameRules {
  IntMap by_place;
  VECTOR(Rule) list;
  VECTOR(Recipe) recipes;
  VECTOR(Dwarf_Op) operations;
};

typedef struct {
  Task *task;
  FrameRules *rules;
  Binary *binary;
  uint64_t address;
  unsigned register_count;
  Dwarf_Frame *frame;
  Rule rule;
} Compilation;

static void add_recipe(Compilation *job, uint32_t target, const Dwarf_Op *operations,
                       size_t count) {
  FrameRules *rules = job->rules;
  Recipe recipe = {target, (uint32_t)rules->operations.count, (uint32_t)count};
  if (count > MOST_OPERATIONS) job->rule.verdict = STEP_FAILED;
  if (count > MOST_OPERATIONS || !VECTOR_PUSH(job->task, &rules->recipes, recipe)) return;
  job->rule.recipe_count++;
  for (size_t i = 0; i < count; i++)
    if (!VECTOR_PUSH(job->task, &rules->operations, operations[i])) return;
}

static bool find_frame(Compilation *job) {
  Binary *binary = job->binary;
  if (!binary->eh_frame_was_tried && binary->main.elf)
    binary->eh_frame = dwarf_getcfi_elf(binary->main.elf);
  binary->eh_frame_was_tried = true;
  if (binary->eh_frame && dwarf_cfi_addrframe(binary->eh_frame, job->address, &job->frame) == 0)
    return true;
  bool has_debug_frame = elf_section(binary->main.elf, ".debug_frame") ||
                         elf_section(binary->main.elf, ".zdebug_frame") ||
                         elf_section(binary->debug.elf, ".debug_frame");
  Dwarf_CFI *debug_frame = has_debug_frame ? dwarf_getcfi(binary_dwarf(binary)) : NULL;
  return debug_frame && dwarf_cfi_addrframe(debug_frame, job->address, &job->frame) == 0;
}

static void compile(void *context) {
  Compilation *job = context;
  Dwarf_Op room[3], *operations = NULL;
  size_t count = 0;
  if (!find_frame(job)) return;
  int return_register = dwarf_frame_info(job->frame, NULL, NULL, &job->rule.is_signal_frame);
  if (return_register < 0 || (unsigned)return_register >= job->register_count ||
      dwarf_frame_cfa(job->frame, &operations, &count) != 0 || !count)
    return;
  job->rule.verdict = STEP_TAKEN;
  job->rule.return_register = (uint32_t)return_register;
  add_recipe(job, FRAME_ADDRESS, operations, count);
  for (unsigned number = 0; number < job->register_count; number++) {
    if (dwarf_frame_register(job->frame, (int)number, room, &operations, &count) != 0) continue;
    // With no operations, a register is unchanged if they are NULL and otherwise undefined.
    if (count) add_recipe(job, number, operations, count);
    if (!count && operations && number == job->rule.return_register)
      job->rule.verdict = STEP_OUTERMOST;
  }
}

typedef struct {
  const Registers *registers;
  uint64_t frame_address;
  uint64_t values[MOST_OPERATIONS];
  size_t count;
  bool is_value; // the result is the value itself, not where it is stored
} Evaluation;

static bool combine(uint8_t operation, uint64_t *left, uint64_t right) {
  switch (operation) {
  case DW_OP_plus: *left += right; break;
  case DW_OP_minus: *left -= right; break;
  case DW_OP_mul: *left *= right; break;
  case DW_OP_and: *left &= right; break;
  case DW_OP_or: *left |= right; break;
  case DW_OP_xor: *left ^= right; break;
  case DW_OP_shl: *left = right < 64 ? *left << right : 0; break;
  case DW_OP_shr: *left = right < 64 ? *left >> right : 0; break;
  case DW_OP_eq: *left = *left == right; break;
  case DW_OP_ne: *left = *left != right; break;
  case DW_OP_ge: *left = (int64_t)*left >= (int64_t)right; break;
  case DW_OP_gt: *left = (int64_t)*left > (int64_t)right; break;
  case DW_OP_le: *left = (int64_t)*left <= (int64_t)right; break;
  case DW_OP_lt: *left = (int64_t)*left < (int64_t)right; break;
  default: return false;
  }
  return true;
}

static bool push(Evaluation *state, uint64_t value) {
  state->values[state->count++] = value;
  return true;
}

static bool push_register(Evaluation *state, uint64_t number, uint64_t offset) {
  return number < MOST_REGISTERS && state->registers->known >> number & 1 &&
         push(state, state->registers->values[number] + offset);
}

static bool execute(Evaluation *state, const Dwarf_Op *operation) {
  uint8_t code = operation->atom;
  if (code == DW_OP_call_frame_cfa) return push(state, state->frame_address);
  if (code == DW_OP_bregx) return push_register(state, operation->number, operation->number2);
  if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
    return push_register(state, code - DW_OP_breg0, operation->number);
  if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return push(state, code - DW_OP_lit0);
  if (code >= DW_OP_const1u && code <= DW_OP_consts) return push(state, operation->number);
  if (code == DW_OP_regx || code == DW_OP_stack_value) state->is_value = true;
  if (code == DW_OP_regx) return push_register(state, operation->number, 0);
  if (!state->count) return false;
  uint64_t *top = &state->values[state->count - 1];
  switch (code) {
  case DW_OP_stack_value: return true;
  case DW_OP_plus_uconst: return combine(DW_OP_plus, top, operation->number);
  case DW_OP_deref: return registers_read_stack(state->registers, *top, top);
  case DW_OP_dup: return push(state, *top);
  case DW_OP_drop: return state->count--;
  default: return --state->count && combine(code, top - 1, *top);
  }
}

static bool evaluate(Evaluation *state, const FrameRules *rules, const Recipe *recipe,
                     uint64_t *result) {
  state->count = 0;
  state->is_value = false;
  for (uint32_t i = 0; i < recipe->operation_count; i++)
    if (!execute(state, &rules->operations.items[recipe->first_operation + i])) return false;
  if (state->count) *result = state->values[state->count - 1];
  return state->count;
}

static StepResult follow(const FrameRules *rules, const Rule *rule, Registers *registers) {
  const Registers callee = *registers;
  const Recipe *recipes = &rules->recipes.items[rule->first_recipe];
  Evaluation state;
  state.registers = &callee;
  state.frame_address = 0;
  if (!evaluate(&state, rules, &recipes[0], &state.frame_address)) return STEP_FAILED;
  registers->values[registers->sp] = state.frame_address;
  for (uint32_t i = 1; i < rule->recipe_count; i++) {
    uint32_t target = recipes[i].target, bit = 1U << target;
    uint64_t result = 0;
    bool is_found = evaluate(&state, rules, &recipes[i], &result);
    if (is_found && !state.is_value) {
      // In an epilogue the slot is below the stack pointer, and the register is restored already.
      if (result < callee.stack_start && target != rule->return_register) continue;
      is_found = registers_read_stack(&callee, result, &result);
      if (!is_found && target == rule->return_register) return STEP_PAST_COPY;
    }
    registers->values[target] = result;
    registers->known = is_found ? registers->known | bit : registers->known & ~bit;
  }
  if (!(registers->known >> rule->return_register & 1)) return STEP_FAILED;
  registers->pc = registers->values[rule->return_register];
  registers->was_interrupted = rule->is_signal_frame;
  return STEP_TAKEN;
}

StepResult frame_rules_step(Task *task, FrameRules **kept, uint32_t library, Binary *binary,
                            uint64_t file_offset, Registers *registers) {
  if (!*kept) *kept = NEW(task, FrameRules, 1);
  FrameRules *rules = *kept;
  uint64_t place = (uint64_t)library << OFFSET_BITS | file_offset;
  if (!rules || file_offset >> OFFSET_BITS || place >> OFFSET_BITS != library) return STEP_FAILED;
  uint32_t index = int_map_get(&rules->by_place, place);
  if (index == NONE) {
    Compilation job = {task,
                       rules,
                       binary,
                       binary_address(binary, file_offset),
                       registers->count,
                       NULL,
                       {.verdict = STEP_NO_RULE, .first_recipe = (uint32_t)rules->recipes.count}};
    binary_guard(task, compile, &job);
    free(job.frame); // libdw's own allocation
    index = (uint32_t)rules->list.count;
    if (!task_ok(task) || !VECTOR_PUSH(task, &rules->list, job.rule) ||
        !int_map_set(task, &rules->by_place, place, index))
      return STEP_FAILED;
  }
  const Rule *rule = &rules->list.items[index];
  return rule->verdict == STEP_TAKEN ? follow(rules, rule, registers) : rule->verdict;
}

void frame_rules_free(FrameRules *rules) {
  if (!rules) return;
  int_map_free(&rules->by_place);
  VECTOR_FREE(&rules->list);
  VECTOR_FREE(&rules->recipes);
  VECTOR_FREE(&rules->operations);
  memory_free(rules);
}

#endif
