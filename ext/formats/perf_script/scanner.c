#include "formats/perf_script/scanner.h"

enum { MOST_REPEATED_BYTES = 24 << 20, BATCH = 8 };

// The compiler turns this into the vector instructions that every x86-64 and arm64 has.
typedef signed char Bytes __attribute__((vector_size(16)));

static Bytes ends_before_unindented(const char *at) {
  Bytes here, next;
  memcpy(&here, at, sizeof here);
  memcpy(&next, at + 1, sizeof next);
  return (here == '\n') & ~((next == '\t') | (next == ' '));
}

// The size of the first line and the indented ones after it.
static size_t indented_size(Text text) {
  size_t at = 0;
  for (; at + 4 * sizeof(Bytes) < text.size; at += 4 * sizeof(Bytes)) {
    const char *block = text.data + at;
    Bytes found = ends_before_unindented(block) | ends_before_unindented(block + 16) |
                  ends_before_unindented(block + 32) | ends_before_unindented(block + 48);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    if (halves[0] | halves[1]) break;
  }
  Text rest = text_from(text, at);
  do text_split(&rest, '\n');
  while (rest.size && (rest.data[0] == '\t' || rest.data[0] == ' '));
  return text.size - rest.size;
}

// Takes the next stack off *rest, and the lines before it. Empty if there is none.
static Text take_stack(Text *rest) {
  while (rest->size) {
    if (rest->data[0] != '\t') {
      text_split(rest, '\n');
      continue;
    }
    Text stack = text_head(*rest, indented_size(*rest));
    *rest = text_from(*rest, stack.size);
    if (text_starts_with(*rest, TEXT("\n")) || text_starts_with(*rest, TEXT("\r\n"))) return stack;
  }
  return *rest;
}

static StringId number_lines(Task *task, Scanner *scanner, Text stack, Scan *scan) {
  size_t first = scan->line_ids.count;
  scanner->texts.count = 0;
  for (Text rest = stack; rest.size;) {
    Text line = text_split(&rest, '\n');
    if (!VECTOR_PUSH(task, &scanner->texts, line) ||
        !VECTOR_PUSH(task, &scan->line_sizes, (uint32_t)line.size + 1))
      return NO_STRING;
  }
  size_t count = scanner->texts.count;
  if (!VECTOR_RESERVE(task, &scan->line_ids, first + count)) return NO_STRING;
  StringId *ids = scan->line_ids.items + first;
  scan->line_ids.count += count;
  if (!pool_intern_all(task, &scanner->lines, scanner->texts.items, count, ids)) return NO_STRING;
  return pool_intern(task, &scanner->stacks, (Text){(const char *)ids, count * sizeof *ids});
}

static void keep_repeated(Task *task, Scanner *scanner, Text text, StringId stack) {
  if (scanner->repeated_bytes + text.size > MOST_REPEATED_BYTES ||
      pool_intern(task, &scanner->repeated, text) <= scanner->stack_by_repeated.count)
    return;
  scanner->repeated_bytes += text.size;
  (void)VECTOR_PUSH(task, &scanner->stack_by_repeated, stack);
}

static bool add_stack(Task *task, Scanner *scanner, Text text, StringId repeated, uint64_t offset,
                      Scan *scan) {
  ScannedStack stack = {.offset = offset, .size = (uint32_t)text.size, .first_line = NONE};
  if (repeated) {
    stack.id = scanner->stack_by_repeated.items[repeated - 1];
  } else {
    size_t known = scanner->stacks.entries.count;
    stack.first_line = (uint32_t)scan->line_ids.count;
    stack.id = number_lines(task, scanner, text, scan);
    if (stack.id && stack.id <= known) keep_repeated(task, scanner, text, stack.id);
  }
  stack.line_count = (uint32_t)(pool_text(&scanner->stacks, stack.id).size / sizeof(StringId));
  return task_tick(task, stack.line_count) && VECTOR_PUSH(task, &scan->stacks, stack);
}

bool scanner_run(Task *task, Scanner *scanner, Text slice, uint64_t offset, Scan *scan) {
  scan->stacks.count = scan->line_ids.count = scan->line_sizes.count = 0;
  for (Text rest = slice; rest.size;) {
    Text stacks[BATCH];
    StringId repeated[BATCH];
    size_t count = 0;
    while (count < BATCH && (stacks[count] = take_stack(&rest)).size) count++;
    pool_find_all(&scanner->repeated, stacks, count, repeated);
    for (size_t i = 0; i < count; i++)
      if (!add_stack(task, scanner, stacks[i], repeated[i],
                     offset + (size_t)(stacks[i].data - slice.data), scan))
        return false;
  }
  return true;
}

void scanner_free(Scanner *scanner) {
  pool_free(&scanner->lines);
  pool_free(&scanner->stacks);
  pool_free(&scanner->repeated);
  VECTOR_FREE(&scanner->stack_by_repeated);
  VECTOR_FREE(&scanner->texts);
}

void scan_free(Scan *scan) {
  VECTOR_FREE(&scan->stacks);
  VECTOR_FREE(&scan->line_ids);
  VECTOR_FREE(&scan->line_sizes);
}
