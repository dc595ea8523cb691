// Reads stacks as tools print them for people. The start of the text tells which tool it was.
#include "base/bounds.h"
#include "formats/stack_text/dialect.h"

// The more a dialect accepts, the later it stands.
static const Dialect *const DIALECTS[] = {
    &JSTACK_DIALECT,   &MACOS_SAMPLE_DIALECT, &PERF_REPORT_DIALECT, &BPFTRACE_JSON_DIALECT,
    &BPFTRACE_DIALECT, &DTRACE_DIALECT,       &COUNTED_DIALECT};

static Probe stack_text_probe(Text start, bool is_all) {
  Probe verdict = PROBE_NO;
  for (size_t i = 0; i < COUNT_OF(DIALECTS) && verdict != PROBE_YES; i++) {
    Probe own = DIALECTS[i]->probe(start, is_all);
    if (own != PROBE_NO) verdict = own;
  }
  return verdict;
}

// Looks at the same starts as detection did, and further, as `format` may have named this reader
// for a file that begins with something else.
static const Dialect *find_dialect(Input *input) {
  for (size_t wanted = FIRST_PROBE_BYTES;; wanted *= 4) {
    Text start = input_peek(input, wanted);
    bool is_all = start.size < wanted || wanted >= LIMIT_LINE_BYTES;
    if (start.size > wanted) start.size = wanted;
    for (size_t i = 0; i < COUNT_OF(DIALECTS); i++)
      if (DIALECTS[i]->probe(start, is_all) == PROBE_YES) return DIALECTS[i];
    if (!is_all) continue;
    // These decline stacks that are outnumbered by other lines.
    if (text_contains(start, TEXT("]: ")) && text_contains(start, TEXT("\n@")))
      return &BPFTRACE_DIALECT;
    return text_contains(start, TEXT("\n              ")) && text_contains(start, TEXT("`"))
               ? &DTRACE_DIALECT
               : &COUNTED_DIALECT;
  }
}

static bool stack_text_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  StackText reader = {.task = builder->task, .input = input, .builder = builder};
  if (input_require_line_feeds(input)) find_dialect(input)->read(&reader);
  memo_free(&reader.frame_by_text);
  VECTOR_FREE(&reader.frames);
  return task_ok(reader.task);
}

const Format STACK_TEXT_FORMAT = {"stack-text", stack_text_probe, stack_text_read};
