#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/bounds.h"

// A match gets a small budget of steps first. One that needs more is charged to the task as long
// work, so that a pattern that is slow on every name can still be interrupted.
enum { QUICK_MATCH_STEPS = 20000 };

struct Pattern {
  pcre2_code *code;
  pcre2_match_data *match;
  pcre2_match_context *limits;
  size_t source_size;
  char source[];
};

static void *allocate(size_t size, void *unused) {
  (void)unused;
  return host_realloc(NULL, size);
}

static void release(void *block, void *unused) {
  (void)unused;
  host_free(block);
}

static bool fail(Task *task, const Pattern *pattern, int code) {
  if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
    return task_out_of_memory(task);
  PCRE2_UCHAR cause[160] = {0};
  pcre2_get_error_message(code, cause, sizeof cause);
  return task_fail(task, "pattern '%.*s': %s%s", TEXT_SHOWN(pattern_source(pattern)),
                   code == PCRE2_ERROR_MATCHLIMIT ? "it backtracks too much: " : "",
                   (const char *)cause);
}

static bool compile(Task *task, Pattern *pattern, bool ignore_case, pcre2_general_context *memory) {
  pcre2_compile_context *context = pcre2_compile_context_create(memory);
  if (!context) return task_out_of_memory(task);
  int code = 0;
  size_t offset = 0;
  uint32_t flags = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | (ignore_case ? PCRE2_CASELESS : 0);
  pattern->code = pcre2_compile((PCRE2_SPTR)pattern->source, pattern->source_size, flags, &code,
                                &offset, context);
  pcre2_compile_context_free(context);
  if (!pattern->code) {
    fail(task, pattern, code);
    task_explain(task, " at offset %zu", offset);
    return false;
  }
  pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); // without JIT, PCRE2 interprets
  pattern->match = pcre2_match_data_create_from_pattern(pattern->code, memory);
  pattern->limits = pcre2_match_context_create(memory);
  if (!pattern->match || !pattern->limits) return task_out_of_memory(task);
  pcre2_set_heap_limit(pattern->limits, LIMIT_MATCH_BYTES >> 10);
  return true;
}

Pattern *pattern_compile(Task *task, Text source, bool ignore_case) {
  Pattern *pattern = memory_zeroed(task, 1, sizeof *pattern + source.size + 1);
  if (!pattern) return NULL;
  pattern->source_size = source.size;
  if (source.size) memcpy(pattern->source, source.data, source.size);
  pcre2_general_context *memory = pcre2_general_context_create(allocate, release, NULL);
  bool compiled = memory ? compile(task, pattern, ignore_case, memory) : task_out_of_memory(task);
  pcre2_general_context_free(memory);
  if (compiled) return pattern;
  pattern_free(pattern);
  return NULL;
}

void pattern_free(Pattern *pattern) {
  if (!pattern) return;
  pcre2_match_context_free(pattern->limits);
  pcre2_match_data_free(pattern->match);
  pcre2_code_free(pattern->code);
  memory_free(pattern);
}

void patterns_free(Patterns *patterns) {
  for (size_t i = 0; i < patterns->count; i++) pattern_free(patterns->items[i]);
  VECTOR_FREE(patterns);
}

Text pattern_source(const Pattern *pattern) {
  return (Text){pattern->source, pattern->source_size};
}

static int match(Pattern *pattern, Text subject, uint32_t steps, uint32_t flags) {
  pcre2_set_match_limit(pattern->limits, steps);
  return pcre2_match(pattern->code, (PCRE2_SPTR)subject.data, subject.size, 0, flags,
                     pattern->match, pattern->limits);
}

bool pattern_matches(Task *task, Pattern *pattern, Text subject) {
  if (!subject.data || !task_tick(task, 8)) return false;
  int code = match(pattern, subject, QUICK_MATCH_STEPS, 0);
  if (code == PCRE2_ERROR_MATCHLIMIT && task_poll(task))
    code = match(pattern, subject, LIMIT_MATCH_STEPS, 0);
  // The JIT has a small fixed stack; the interpreter keeps its state on the heap.
  if (code == PCRE2_ERROR_JIT_STACKLIMIT && task_poll(task))
    code = match(pattern, subject, LIMIT_MATCH_STEPS, PCRE2_NO_JIT);
  return code >= 0 || (code != PCRE2_ERROR_NOMATCH && fail(task, pattern, code));
}

bool pattern_replace(Pattern *pattern, Text subject, Text replacement, Buffer *out) {
  if (!pattern_matches(out->task, pattern, subject)) {
    buffer_append(out, subject);
    return task_ok(out->task);
  }
  const uint32_t flags = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH |
                         PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_NO_JIT;
  pcre2_set_match_limit(pattern->limits, LIMIT_MATCH_STEPS);
  for (size_t offered = subject.size + replacement.size + 1;;) {
    char *room = buffer_reserve(out, offered);
    if (!room) return false;
    size_t size = offered;
    int code = pcre2_substitute(pattern->code, (PCRE2_SPTR)subject.data, subject.size, 0, flags,
                                pattern->match, pattern->limits, (PCRE2_SPTR)replacement.data,
                                replacement.size, (PCRE2_UCHAR *)room, &size);
    if (code >= 0) {
      out->size += size;
      return true;
    }
    if (code != PCRE2_ERROR_NOMEMORY || size == PCRE2_UNSET || size <= offered)
      return fail(out->task, pattern, code);
    offered = size;
  }
}
