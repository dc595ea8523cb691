// bcc, and whatever else prints indented frames and then their count on a line of its own.
#include "formats/perf_script/lines.h"
#include "formats/stack_text/dialect.h"

enum { STACKCOUNT_INDENT = 2 };

// Splits `COMMAND (ID)`, with these two brackets.
static bool split_id(Text text, const char *brackets, Text *command, int64_t *id) {
  if (!text.size || text.data[text.size - 1] != brackets[1]) return false;
  text.size--;
  size_t start = text_past_last(text, brackets[0]);
  if (!start) return false;
  *command = text_trim(text_head(text, start - 1));
  return text_to_integer(text_from(text, start), id);
}

// bcc's `-   COMMAND (ID)`; in `stackcount`, `COMMAND [ID]` further indented than the frames, and
// in old versions before them. `first_indent` is 0 before the first frame.
static bool parse_command(Line line, size_t first_indent, Text *command, int64_t *id) {
  if (text_take_prefix(&line.text, TEXT("- "))) return split_id(line.text, "()", command, id);
  return (!first_indent || first_indent == STACKCOUNT_INDENT) &&
         line.indent == 2 * (size_t)STACKCOUNT_INDENT && split_id(line.text, "[]", command, id);
}

// Beside functions bcc prints separators, and who woke whom. They get the names that -f gives them.
static FrameParts parse_frame(Text text) {
  if (text_equals(text, TEXT("--")) ||
      (text_starts_with(text, TEXT("- ")) && text_ends_with(text, TEXT(" -"))))
    return (FrameParts){.name = TEXT("-")};
  if (!text_take_prefix(&text, TEXT("waker: ")) && !text_take_prefix(&text, TEXT("target: ")))
    return traced_frame_parse(text);
  text = text_trim(text);
  size_t end = text_past_last(text, ' ');
  bool has_id = end && is_digits(text_from(text, end));
  return (FrameParts){.name = has_id ? text_trim(text_head(text, end)) : text};
}

// ---- Reading

typedef struct {
  StackText *text;
  bool is_time;        // microseconds off the CPU, as the first line says
  uint32_t series;     // NONE before the first stack
  uint32_t root;       // the callsite of the command, or NONE
  uint32_t origin;     // from the command's line
  bool awaits_count;   // a command has ended the frames
  size_t first_indent; // of the stack's first frame
  bool has_title;
  bool saw_switch;               // a frame of the first stack is the tracepoint sched_switch
  bool has_separator;            // a `--` waits for a frame on its other side
  int64_t first_line, last_line; // of the stack so far; 0 if there is none
} Counted;

static void forget_stack(Counted *reader) {
  stack_text_forget(reader->text);
  reader->first_indent = 0;
  reader->root = NONE;
  reader->origin = 0;
  reader->awaits_count = reader->has_separator = false;
  reader->first_line = 0;
}

static void drop_stack(Counted *reader) {
  stack_text_skip_uncounted(reader->text, reader->first_line, reader->last_line);
  forget_stack(reader);
}

static void add_stack(Counted *reader, Text digits) {
  StackText *text = reader->text;
  if (reader->series == NONE) {
    reader->series = builder_series(text->builder, SERIES_UNTIMED);
    builder_metric(text->builder, reader->is_time ? TEXT("time") : TEXT("samples"),
                   reader->is_time ? TEXT("microseconds") : TEXT("count"));
  }
  int64_t count = 0;
  if (stack_text_count(text, digits, &count))
    builder_sample(text->builder, reader->series, 0, stack_text_callsite(text, reader->root),
                   reader->origin, &count);
  forget_stack(reader);
}

// `profile` prints the process' id, and `offcputime` the thread's.
static void add_command(Counted *reader, Text command, int64_t id) {
  Builder *builder = reader->text->builder;
  // Before bcc 0.31, the offcputime of libbpf-tools prints no title.
  if (reader->series == NONE && !reader->has_title && reader->saw_switch) reader->is_time = true;
  StringId name = builder_string(builder, command);
  uint32_t process = builder_process(builder, reader->is_time ? NO_NUMBER : id, name);
  uint32_t thread = builder_thread(builder, process, reader->is_time ? id : NO_NUMBER, name);
  reader->origin = builder_origin(builder, thread, NO_NUMBER, NO_STRING);
  reader->root = builder_callsite(builder, NONE, builder_named_frame(builder, command));
}

// As with -f, a separator stays only between two stacks.
static void add_frame(Counted *reader, Line line) {
  StackText *text = reader->text;
  if (text_equals(line.text, TEXT("--"))) {
    reader->has_separator = text->frames.count > 0;
    return;
  }
  if (reader->has_separator) stack_text_push(text, stack_text_frame(text, TEXT("--"), parse_frame));
  reader->has_separator = false;
  if (!text->frames.count) reader->first_indent = line.indent;
  if (reader->series == NONE && text_contains(line.text, TEXT("_sched_switch")))
    reader->saw_switch = true;
  stack_text_push(text, stack_text_frame(text, line.text, parse_frame));
}

static void read_indented(Counted *reader, Line line) {
  StackText *text = reader->text;
  if (reader->awaits_count) drop_stack(reader);
  if (!reader->first_line) reader->first_line = text->input->line;
  reader->last_line = text->input->line;
  Text command;
  int64_t id;
  if (parse_command(line, reader->first_indent, &command, &id)) {
    add_command(reader, command, id);
    reader->awaits_count = text->frames.count || line.text.data[0] == '-';
  } else {
    add_frame(reader, line);
  }
}

static void read_line(Counted *reader, Line line) {
  StackText *text = reader->text;
  bool is_apart = text->input->line > reader->last_line + 1 || reader->series == NONE;
  if (line.indent && is_count(line.text)) {
    add_stack(reader, line.text);
  } else if (line_is_probe_firing(line.text)) {
    drop_stack(reader);
  } else if (line_starts_histogram(line)) {
    stack_text_refuse_histogram(text);
  } else if (line.indent) {
    read_indented(reader, line);
  } else if (!line_is_comment(line.text)) {
    if (is_apart) drop_stack(reader); // else it is a message that fell into the middle of a stack
    if (!line_is_remark(line.text)) {
      stack_text_skip(text, "neither a frame nor a count", line.text);
    } else if (reader->series == NONE) {
      reader->has_title = true;
      reader->is_time = reader->is_time || text_contains(line.text, TEXT(" time (us)"));
    }
  }
}

static bool counted_read(StackText *text) {
  Counted reader = {.text = text, .series = NONE, .root = NONE};
  for (Line line; stack_text_line(text, &line);) read_line(&reader, line);
  if (reader.first_line)
    builder_skipped(text->builder, reader.first_line, "the last stack is cut off before its count");
  if (reader.series == NONE) stack_text_fail_if_skipped(text);
  return task_ok(text->task);
}

// ---- Detection

// What a frame of these tools may have, and a line of a program or a letter hardly does.
static bool is_telling(Line line, size_t first_indent) {
  Text text = line.text, command;
  int64_t id;
  if (parse_command(line, first_indent, &command, &id)) return true;
  if (text_starts_with(text, TEXT("waker: ")) || text_starts_with(text, TEXT("target: ")))
    return true;
  return frame_has_module(text);
}

// Most lines must lie in stacks that end in a count. One such stack is enough if it has a telling
// frame or follows a tracer's first line. Else it takes two whose counts are indented further, and
// that do not follow straight on a count, as `end` does on a number that a program returns.
static Probe counted_probe(Text start, bool is_all) {
  size_t in_stacks = 0, others = 0, frames = 0, evidence = 0, indent = 0, first_indent = 0;
  bool saw_remark = false, has_telling = false, follows_count = false;
  for (Line line; line_take(&start, is_all, &line);) {
    if (!line.text.size && !frames) follows_count = false;
    if (!line.text.size || line_is_comment(line.text)) continue;
    // perf indents frames with a tab, and may print a bare number where a count would be. But so
    // does the wakeuptime of libbpf-tools, below its title.
    bool is_indented = line.indent && (saw_remark || *(line.text.data - line.indent) == ' ');
    if (line_is_probe_firing(line.text) || (!line.indent && line_is_remark(line.text))) {
      saw_remark = true;
    } else if (is_indented && is_count(line.text)) {
      if (frames)
        evidence += has_telling || saw_remark ? 2 : line.indent > indent && !follows_count;
      follows_count = true;
      in_stacks += frames ? frames + 1 : 0;
      frames = indent = 0;
      has_telling = false;
    } else if (is_indented && may_be_frame(line.text)) {
      if (!frames++) first_indent = line.indent;
      indent = line.indent;
      has_telling = has_telling || is_telling(line, first_indent);
    } else {
      others += frames + 1;
      frames = indent = 0;
      has_telling = false;
    }
  }
  if (evidence >= 2 && in_stacks > others) return PROBE_YES;
  return !evidence && frames > others && (has_telling || saw_remark) ? PROBE_NEED_MORE : PROBE_NO;
}

const Dialect COUNTED_DIALECT = {counted_probe, counted_read};
