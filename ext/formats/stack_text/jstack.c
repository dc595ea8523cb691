// Java's thread dumps, from jstack, `jcmd Thread.print`, SIGQUIT, jhsdb or a ThreadMXBean. Each is
// one sample of every thread that has frames.
#include "formats/perf_script/lines.h"
#include "formats/stack_text/dialect.h"

#define DUMP_START "Full thread dump "
#define STATE_START "java.lang.Thread.State: "

// `"NAME" #1 prio=5 ... nid=0x2a runnable`. The name may hold quotes.
static bool parse_thread(Text text, Text *name, Text *details) {
  if (!text_take_prefix(&text, TEXT("\""))) return false;
  // A ThreadMXBean goes on to quote the name of the thread whose lock this one waits for.
  Text own;
  if (take_until(&text, TEXT(" owned by \""), &own)) text = own;
  size_t end = text_past_last(text, '"');
  if (!end) return false;
  *name = text_head(text, end - 1);
  *details = text_from(text, end);
  return !details->size || details->data[0] == ' ';
}

// The system's id of the thread: hexadecimal up to JDK 18, then decimal.
static int64_t parse_tid(Text details) {
  Text before;
  if (!take_until(&details, TEXT(" nid="), &before)) return NO_NUMBER;
  Text word = word_take(&details).text;
  uint64_t hex;
  int64_t tid;
  if (text_starts_with(word, TEXT("0x")))
    return text_to_hex(word, &hex) && hex <= INT64_MAX ? (int64_t)hex : NO_NUMBER;
  return text_to_integer(word, &tid) ? tid : NO_NUMBER;
}

// `2024-03-01 09:00:00`, which names no zone, as nanoseconds since 1970.
static bool parse_time(Text text, int64_t *ts) {
  static const char SEPARATORS[] = "-- ::";
  static const int64_t MOST[] = {2200, 12, 31, 23, 59, 60};
  int64_t parts[COUNT_OF(MOST)];
  if (text.size != 19) return false;
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    Text digits = text_split(&text, SEPARATORS[i]);
    if (!is_digits(digits) || !text_to_integer(digits, &parts[i]) || parts[i] > MOST[i])
      return false;
  }
  if (parts[0] < 1970) return false;
  // In years that start in March the leap day comes last.
  int64_t year = parts[0] - (parts[1] < 3), month = (parts[1] + 9) % 12;
  enum { DAYS_BEFORE_1970 = 719469 };
  int64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (month * 153 + 2) / 5 +
                 parts[2] - DAYS_BEFORE_1970;
  *ts = (((days * 24 + parts[3]) * 60 + parts[4]) * 60 + parts[5]) * 1000000000;
  return true;
}

// A ThreadMXBean gives the state in the thread's line: `Id=1 WAITING on LOCK`. Else it is empty.
static Text parse_state(Text details) {
  Text before;
  if (!take_until(&details, TEXT(" Id="), &before) || !is_digits(word_take(&details).text))
    return (Text){0};
  return word_take(&details).text;
}

// A ThreadMXBean puts `LOADER/MODULE@VERSION/` first. The slash in `Cart$$Lambda/0x1f.run` stays.
static Text without_module(Text name) {
  for (size_t start = name.size; start > 1; start--)
    if (name.data[start - 2] == '/' && !char_is_digit(name.data[start - 1]))
      return text_from(name, start - 1);
  return name;
}

// `shop.Cart.total(MODULE@VERSION/Cart.java:9)`, less the closing parenthesis.
static FrameParts parse_frame(Text text) {
  FrameParts parts = {.name = without_module(text_split(&text, '(')), .line = NO_NUMBER};
  frame_parts_locate(&parts, text_file_name(text));
  return parts;
}

// jhsdb's `shop.Cart.total(int) @bci=4, line=9 (Compiled frame)`, which names no file.
static FrameParts parse_debugger_frame(Text text) {
  return (FrameParts){.name = text_split(&text, '('), .line = NO_NUMBER};
}

// ---- Reading

typedef enum {
  IN_NOTHING,
  IN_THREAD,
  IN_NOTES,     // a part of the dump without stacks
  IN_DEADLOCKS, // which repeat stacks that were counted
} Place;

typedef struct {
  StackText *text;
  Place place;
  uint32_t series; // NONE before the first sample
  int64_t ts;      // of the latest dump that gave one, or NO_NUMBER
  uint32_t thread;
  bool has_tid; // as in HotSpot's own dumps, which never end with a frame
  StringId state;
  int64_t frame_line; // of the latest frame
  uint32_t carrier;   // the callsite that a virtual thread's frames hang from, or NONE
} Dumps;

static void close_thread(Dumps *reader, Place next) {
  StackText *text = reader->text;
  Builder *builder = text->builder;
  uint32_t callsite = stack_text_callsite(text, reader->carrier);
  reader->carrier = NONE;
  reader->place = next;
  if (callsite == NONE) return;
  if (reader->series == NONE) {
    reader->series =
        builder_series(builder, reader->ts == NO_NUMBER ? SERIES_UNTIMED : SERIES_TIMED);
    builder_metric(builder, TEXT("samples"), TEXT("count"));
    builder_metric(builder, TEXT("runnable"), TEXT("count"));
  }
  Label state = {builder_string(builder, TEXT("state")), reader->state};
  StringId labels = builder_labels(builder, &state, reader->state != NO_STRING);
  int64_t values[] = {1,
                      text_equals(profile_text(builder->profile, state.value), TEXT("RUNNABLE"))};
  builder_sample(builder, reader->series, reader->ts == NO_NUMBER ? 0 : reader->ts, callsite,
                 builder_origin(builder, reader->thread, NO_NUMBER, labels), values);
}

static void read_in_thread(Dumps *reader, Text line) {
  StackText *text = reader->text;
  Text rest = line;
  bool is_from_debugger =
      text_contains(line, TEXT(") @bci=")) && text_take_prefix(&rest, TEXT("- "));
  if (is_from_debugger || text_take_prefix(&rest, TEXT("at "))) {
    if (text_ends_with(rest, TEXT(")"))) {
      stack_text_push(text,
                      stack_text_frame(text, text_head(rest, rest.size - 1),
                                       is_from_debugger ? parse_debugger_frame : parse_frame));
      if (!is_from_debugger) reader->frame_line = text->input->line;
      return;
    }
  } else if (text_equals(line, TEXT("..."))) {
    builder_problem(text->builder, text->input->line, "the stack lacks its outer frames");
    return;
  } else if (text_take_prefix(&rest, TEXT(STATE_START))) {
    reader->state = builder_string(text->builder, word_take(&rest).text);
    if (text->input->line_was_ended) return;
  } else if (text_starts_with(line, TEXT("Mounted virtual thread"))) {
    reader->carrier = stack_text_callsite(text, reader->carrier);
    return;
  } else if (text->input->line_was_ended || text_equals(line, TEXT("- None")) ||
             text_ends_with(line, TEXT(")"))) {
    return; // locks, and what a compiler is working on
  }
  stack_text_skip(text, "not a whole frame", line);
}

static bool starts_notes(Text text) {
  static const char *const STARTS[] = {
      DUMP_START, "Threads class SMR info", "_java_thread_list", "_to_delete_list", "next-> ", "0x",
      "}",        "JNI global ref"};
  for (size_t i = 0; i < COUNT_OF(STARTS); i++)
    if (text_starts_with(text, text_of(STARTS[i]))) return true;
  bool is_pid = text_ends_with(text, TEXT(":")) && is_digits(text_head(text, text.size - 1));
  return is_pid || text_equals(text, TEXT("Heap"));
}

static bool belongs_to_thread(Line line) {
  return line.indent || text_starts_with(line.text, TEXT("at ")) ||
         text_starts_with(line.text, TEXT("- ")) ||
         text_starts_with(line.text, TEXT(STATE_START)) ||
         text_starts_with(line.text, TEXT("Locked ownable"));
}

static void read_line(Dumps *reader, Line line) {
  StackText *text = reader->text;
  Builder *builder = text->builder;
  Text name, details;
  int64_t ts;
  if (parse_thread(line.text, &name, &details) && details.size) {
    close_thread(reader, IN_THREAD);
    int64_t tid = parse_tid(details);
    reader->has_tid = tid != NO_NUMBER;
    reader->thread = builder_thread(builder, 0, tid, builder_string(builder, name));
    reader->state = builder_string(builder, parse_state(details));
  } else if (reader->place == IN_THREAD && belongs_to_thread(line)) {
    read_in_thread(reader, line.text);
  } else if (parse_time(line.text, &ts)) {
    close_thread(reader, IN_NOTHING);
    reader->ts = ts;
  } else if (text_starts_with(line.text, TEXT("Found one Java-level deadlock"))) {
    close_thread(reader, IN_DEADLOCKS);
  } else if (starts_notes(line.text)) {
    close_thread(reader, IN_NOTES);
  } else if (reader->place == IN_DEADLOCKS) {
    if (text_starts_with(line.text, TEXT("Found "))) reader->place = IN_NOTHING;
  } else if (!line_is_comment(line.text) && !(reader->place == IN_NOTES && line.indent)) {
    // After SIGQUIT the program's own output follows, whose exceptions have frames too.
    close_thread(reader, IN_NOTHING);
    stack_text_skip(text, "no part of a thread dump", line.text);
  }
}

static bool jstack_read(StackText *text) {
  Dumps reader = {.text = text, .series = NONE, .ts = NO_NUMBER, .carrier = NONE};
  for (Line line; stack_text_line(text, &line);) read_line(&reader, line);
  if (reader.has_tid && reader.frame_line == text->input->line)
    builder_skipped(text->builder, reader.frame_line,
                    "the dump is cut off: the last stack may lack its outer frames");
  close_thread(&reader, IN_NOTHING);
  if (reader.series == NONE) stack_text_fail_if_skipped(text);
  return task_ok(text->task);
}

// ---- Detection

static Probe jstack_probe(Text start, bool is_all) {
  bool follows_thread = false, follows_state = false;
  for (Line line; line_take(&start, is_all, &line);) {
    Text name, details;
    if (!line.text.size) continue;
    if ((!line.indent && text_starts_with(line.text, TEXT(DUMP_START)) &&
         text_ends_with(line.text, TEXT(":"))) ||
        (follows_thread && text_starts_with(line.text, TEXT(STATE_START))) ||
        (follows_state && text_starts_with(line.text, TEXT("at "))))
      return PROBE_YES;
    follows_thread = parse_thread(line.text, &name, &details);
    follows_state = follows_thread && parse_state(details).size;
  }
  return PROBE_NO;
}

const Dialect JSTACK_DIALECT = {jstack_probe, jstack_read};
