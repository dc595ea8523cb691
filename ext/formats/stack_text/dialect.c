#include "formats/stack_text/dialect.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "formats/folded/lines.h"
#include "formats/perf_script/lines.h"

// ---- Lines

bool take_until(Text *rest, Text separator, Text *before) {
  const char *found =
      rest->size ? memmem(rest->data, rest->size, separator.data, separator.size) : NULL;
  if (!found) return false;
  *before = text_head(*rest, (size_t)(found - rest->data));
  *rest = text_from(*rest, before->size + separator.size);
  return true;
}

bool is_digits(Text text) {
  for (size_t i = 0; i < text.size; i++)
    if (!char_is_digit(text.data[i])) return false;
  return text.size > 0;
}

bool is_count(Text text) {
  text_take_prefix(&text, TEXT("-"));
  return is_digits(text);
}

static Line line_of(Text text) {
  text_take_prefix(&text, TEXT("^C")); // the terminal's echo of the key that stops a tracer
  Text trimmed = text_trim(text);
  return (Line){trimmed, (size_t)(trimmed.data - text.data)};
}

bool line_take(Text *rest, bool is_all, Line *line) {
  size_t size = rest->size;
  if (!size) return false;
  Text text = text_split(rest, '\n');
  *line = line_of(text);
  return is_all || text.size < size;
}

bool stack_text_line(StackText *reader, Line *line) {
  for (Text text; input_line(reader->input, &text);) {
    *line = line_of(text);
    if (line->text.size) return true;
    if (line->indent && !reader->input->line_was_ended) stack_text_skip(reader, "", line->text);
  }
  return false;
}

bool stack_text_skip(StackText *reader, const char *why, Text text) {
  if (!reader->input->line_was_ended) why = "the last line is cut off";
  return builder_skipped(reader->builder, reader->input->line, "%s: '%.*s'", why, TEXT_SHOWN(text));
}

void stack_text_skip_uncounted(StackText *reader, int64_t first, int64_t last) {
  for (int64_t line = first; line && line <= last && task_tick(reader->task, 1); line++)
    builder_skipped(reader->builder, line, "no count follows this stack");
}

void stack_text_fail_if_skipped(StackText *reader) {
  const Profile *profile = reader->builder->profile;
  if (!profile->skipped_count || !task_ok(reader->task)) return;
  task_fail(reader->task, "no stack can be read; ");
  if (profile->first_skipped.line != NO_NUMBER)
    task_explain(reader->task, "line %" PRId64 ": ", profile->first_skipped.line);
  task_explain(reader->task, "%s", pool_string(&profile->strings, profile->first_skipped.reason));
}

// bpftrace's time() and bcc's -T print one for each interval.
static bool is_time_of_day(Text text) {
  return text.size == 8 && is_digits(text_split(&text, ':')) && is_digits(text_split(&text, ':')) &&
         is_digits(text);
}

bool line_is_remark(Text text) {
  static const char *const STARTS[] = {"Attaching ",
                                       "Attached ",
                                       "Detaching",
                                       "Tracing ",
                                       "Sampling ",
                                       "CPU     ID",
                                       "dtrace: description ",
                                       "dtrace: script ",
                                       "dtrace: pid "};
  for (size_t i = 0; i < COUNT_OF(STARTS); i++)
    if (text_starts_with(text, text_of(STARTS[i]))) return true;
  return line_is_comment(text) || is_time_of_day(text);
}

bool line_is_probe_firing(Text text) {
  return char_is_digit(text.data[0]) && is_digits(word_take(&text).text) &&
         is_digits(word_take(&text).text) && text_contains(word_take(&text).text, TEXT(":"));
}

bool line_starts_histogram(Line line) {
  return line.indent && text_starts_with(line.text, TEXT("value  -----"));
}

void stack_text_refuse_histogram(StackText *reader) {
  task_fail(reader->task, "line %" PRId64 ": this is a histogram; aggregate with count() or sum()",
            reader->input->line);
}

// ---- Frames

// DTrace's jstack() prints signatures, such as `()Ljava/io/File;`.
bool may_be_frame(Text text) {
  return !strchr(",;{(=\\", text.data[text.size - 1]) ||
         (text_contains(text, TEXT(")L")) && !text_contains(text, TEXT(" ")));
}

bool frame_has_module(Text text) {
  Text module;
  return take_until(&text, TEXT("`"), &module) && module.size && text.size &&
         !text_contains(module, TEXT(" ")) && !text_contains(text, TEXT("`"));
}

// The name less `+0x1c` or `+18`.
static Text without_any_offset(Text name) {
  size_t end = name.size;
  while (end && char_is_digit(name.data[end - 1])) end--;
  bool is_decimal = end < name.size && end > 1 && name.data[end - 1] == '+';
  return is_decimal ? text_head(name, end - 1) : name_without_offset(name);
}

static bool has_offset(Text name) { return without_any_offset(name).size < name.size; }

void frame_parts_locate(FrameParts *parts, Text place) {
  size_t end = text_past_last(place, ':');
  int64_t line;
  if (end < 2 || !text_to_integer(text_from(place, end), &line)) return;
  parts->file = text_head(place, end - 1);
  parts->line = line > 0 ? line : NO_NUMBER;
}

// Short words such as `add` and `face` are hexadecimal too, but no code lies that low.
static bool starts_with_address(Text text) {
  enum { LEAST_DIGITS = 6 };
  uint64_t address;
  Text word = word_take(&text).text;
  return text.size && word.size >= LEAST_DIGITS && text_to_hex(word, &address);
}

FrameParts traced_frame_parse(Text text) {
  FrameParts parts = {.line = NO_NUMBER};
  Text rest = text, before;
  Text first = word_take(&rest).text;
  if (text_take_prefix(&first, TEXT("#")) && is_digits(first) && rest.size) text = text_trim(rest);
  // Some of bcc's tools print Python's bytes.
  if (text.size > 3 && text_ends_with(text, TEXT("'")) && text_take_prefix(&text, TEXT("b'")))
    text.size--;
  FrameLine addressed;
  if (starts_with_address(text) && frame_line_parse(text, &addressed)) {
    parts.address = addressed.address;
    parts.library = addressed.library;
    text = addressed.symbol;
  }
  text_take_prefix(&text, TEXT("[inlined] "));
  Text place = text, library = text;
  if (take_until(&place, TEXT("@"), &before) && has_offset(before)) { // `f+18@FILE:LINE`
    frame_parts_locate(&parts, place);
    text = before;
  } else if (text_ends_with(text, TEXT("]")) && take_until(&library, TEXT(" ["), &before) &&
             (has_offset(before) || text_equals(before, TEXT("[unknown]")))) {
    // `f+0x12 [LIBRARY]`
    parts.library = text_head(library, library.size - 1);
    text = before;
  }
  bool is_nameless = parts.library.data && text_equals(text, TEXT("[unknown]"));
  if (!is_nameless) parts.name = without_any_offset(text);
  return parts;
}

uint32_t stack_text_frame(StackText *reader, Text text, FrameParser parse) {
  uint32_t frame = memo_find(&reader->frame_by_text, text);
  if (frame != NONE) return frame;
  Builder *builder = reader->builder;
  FrameParts parts = parse(text);
  Symbol symbol = {.name = builder_string(builder, parts.name),
                   .source_file = builder_string(builder, parts.file),
                   .line = parts.line};
  Mapping library = {.name = builder_string(builder, parts.library)};
  frame = builder_frame(builder, symbol.name, builder_mapping(builder, library), parts.address,
                        &symbol, symbol.source_file != NO_STRING);
  return frame != NONE && memo_add(reader->task, &reader->frame_by_text, text, frame) ? frame
                                                                                      : NONE;
}

// ---- Stacks

bool stack_text_push(StackText *reader, uint32_t frame) {
  if (reader->frames.count == LIMIT_STACK_DEPTH)
    return task_fail(reader->task,
                     "line %" PRId64 ": a stack is deeper than the limit of %d frames",
                     reader->input->line, LIMIT_STACK_DEPTH);
  return frame != NONE && VECTOR_PUSH(reader->task, &reader->frames, frame);
}

void stack_text_end_stack(StackText *reader) {
  if (!reader->first_stack_size) reader->first_stack_size = reader->frames.count;
}

void stack_text_forget(StackText *reader) { reader->frames.count = reader->first_stack_size = 0; }

// Whether a stack whose outermost frame is at this index is the kernel's: Linux's ways in from a
// program, and DTrace's names for kernels.
static bool enters_kernel(const StackText *reader, size_t index) {
  static const char *const STARTS[] = {
      "entry_SYS", "entry_INT80", "asm_sysvec_", "asm_exc_",    "asm_common_interrupt",
      "el0_",      "el0t_",       "ret_from_",   "vmlinux`",    "unix`",
      "genunix`",  "kernel`",     "kernel.",     "mach_kernel`"};
  const Profile *profile = reader->builder->profile;
  Text name = profile_text(profile, profile->frames.items[reader->frames.items[index]].name);
  for (size_t i = 0; i < COUNT_OF(STARTS); i++)
    if (text_starts_with(name, text_of(STARTS[i]))) return true;
  return false;
}

static uint32_t hang_frames(StackText *reader, uint32_t root, size_t start, size_t end) {
  while (end > start) root = builder_callsite(reader->builder, root, reader->frames.items[--end]);
  return root;
}

uint32_t stack_text_callsite(StackText *reader, uint32_t root) {
  size_t first = reader->first_stack_size, all = reader->frames.count;
  bool is_turned =
      first && first < all && enters_kernel(reader, all - 1) && !enters_kernel(reader, first - 1);
  if (is_turned) root = hang_frames(reader, root, 0, first);
  root = hang_frames(reader, root, is_turned ? first : 0, all);
  stack_text_forget(reader);
  return root;
}

bool stack_text_count(StackText *reader, Text digits, int64_t *count) {
  return text_to_integer(digits, count) ||
         task_fail(reader->task, "line %" PRId64 ": the count %.*s overflows 64 bits",
                   reader->input->line, TEXT_SHOWN(digits));
}
