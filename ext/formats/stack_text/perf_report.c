// `perf report -g folded`: for each event a table, with lines `VALUE FRAME;FRAME` under each row.
//
// The text says neither whether values are samples or periods, nor which end of a stack is the
// root. Both are worked out from all of it, so the stacks are kept until the end.
#include <inttypes.h>

#include "base/buffer.h"
#include "base/sort.h"
#include "formats/folded/lines.h"
#include "formats/perf_script/lines.h"
#include "formats/stack_text/dialect.h"

#define EVENT_START "# Samples: "
#define ADVICE                                                                                     \
  "give the perf.data itself, or use `perf report --no-children -g folded,0,caller,count`"

enum { PERCENT_DECIMALS = 2 };

// Takes `38.46%` off the front, as hundredths.
static bool take_percent(Text *text, int64_t *value) {
  Text rest = *text, word = word_take(&rest).text;
  if (!text_ends_with(word, TEXT("%")) ||
      !text_to_scaled(text_head(word, word.size - 1), PERCENT_DECIMALS, value))
    return false;
  *text = rest;
  return true;
}

static bool is_event_title(Text text) {
  return text_starts_with(text, TEXT(EVENT_START)) && text_contains(text, TEXT(" of event"));
}

static bool is_row(Line line) {
  int64_t percent;
  return line.indent && take_percent(&line.text, &percent);
}

static bool split_stack_line(Line line, Text *value, Text *stack) {
  int64_t percent;
  *stack = line.text;
  *value = text_split(stack, ' ');
  return !line.indent && stack->size && (is_digits(*value) || take_percent(&line.text, &percent));
}

// ---- Reading

typedef struct {
  StringId name;
  int64_t line;
  int64_t least_samples, most_samples; // perf shortens 12,345 to 12K
  int64_t periods;                     // of all samples; 0 if not given
  int64_t total;                       // of the stacks' values
  bool is_percent;
  size_t stack_count;
} Event;

typedef struct {
  int64_t value;
  uint32_t origin, frame_count;
} Stack;

typedef struct {
  StackText *text;
  VECTOR(Event) events;
  VECTOR(Stack) stacks;
  Indices frames; // of all stacks, as written

  bool has_titles, has_children; // of the table's columns
  size_t command_column;         // 0 if there is none
  uint32_t origin;               // of the latest row
  Buffer symbol;                 // of that row
  // Each is positive if it speaks for stacks that start at the root.
  int64_t votes_of_symbols, votes_of_ends, votes_of_middles;
  bool has_callers; // some stack has two ends
} Report;

static bool fail_with_advice(const Report *reader, const char *what) {
  return task_fail(reader->text->task, "line %" PRId64 ": this is a report of `perf report` %s; %s",
                   reader->text->input->line, what, ADVICE);
}

// `12K of event 'cycles'`
static void start_event(Report *reader, Text text) {
  StackText *stack_text = reader->text;
  Event event = {.line = stack_text->input->line, .most_samples = INT64_MAX};
  Text count = word_take(&text).text;
  int64_t number, scale = text_ends_with(count, TEXT("K"))   ? 1000
                          : text_ends_with(count, TEXT("M")) ? 1000000
                                                             : 1;
  if (text_to_integer(text_head(count, count.size - (scale > 1)), &number) && number >= 0 &&
      number < INT32_MAX) {
    event.least_samples = number * scale;
    event.most_samples = event.least_samples + scale - 1;
  }
  text_split(&text, '\'');
  Text name = text_split(&text, '\''), before;
  // Of a group, the stacks are those of its first event.
  if (take_until(&name, TEXT("{ "), &before)) name = word_take(&name).text;
  take_until(&(Text){name.data, name.size}, TEXT(", "), &name);
  name.size -= text_ends_with(name, TEXT(","));
  if (name.size) event.name = builder_string(stack_text->builder, name);
  (void)VECTOR_PUSH(stack_text->task, &reader->events, event);
}

static void read_comment(Report *reader, Text line) {
  Profile *profile = reader->text->builder->profile;
  Text rest = line, before;
  int64_t number;
  if (is_event_title(line)) {
    start_event(reader, text_from(line, TEXT(EVENT_START).size));
  } else if (text_take_prefix(&rest, TEXT("# Event count (approx.): "))) {
    if (reader->events.count && text_to_integer(rest, &number))
      reader->events.items[reader->events.count - 1].periods = number;
  } else if (text_take_prefix(&rest, TEXT("# Total Lost Samples: "))) {
    if (text_to_integer(rest, &number) && number > 0) profile->lost_samples = number;
  } else {
    word_take(&rest);
    Text first = word_take(&rest).text;
    bool has_children = text_starts_with(first, TEXT("Children"));
    if (!has_children && !text_starts_with(first, TEXT("Overhead"))) return;
    if (first.size > TEXT("Overhead").size) fail_with_advice(reader, "with a field separator");
    reader->has_titles = true;
    reader->has_children = has_children;
    reader->command_column = take_until(&line, TEXT("  Command"), &before) ? before.size + 2 : 0;
  }
}

static void read_row(Report *reader, Line line) {
  Builder *builder = reader->text->builder;
  Text rest = line.text, before;
  int64_t children, self;
  // A row of a caller lists the stacks of its callees once more.
  if ((reader->has_children || !reader->has_titles) && take_percent(&rest, &children) &&
      take_percent(&rest, &self) && children != self)
    fail_with_advice(reader, "with children, which repeats each stack under its callers");
  reader->symbol.size = 0;
  if (take_until(&rest, TEXT("] "), &before)) buffer_append(&reader->symbol, text_trim(rest));
  reader->origin = 0;
  size_t column = reader->command_column - line.indent;
  if (reader->command_column < line.indent || column >= line.text.size) return;
  Text command = rest = text_from(line.text, column);
  take_until(&rest, TEXT("  "), &command);
  StringId name = builder_string(builder, command);
  uint32_t process = builder_process(builder, NO_NUMBER, name);
  reader->origin = builder_origin(builder, builder_thread(builder, process, NO_NUMBER, name),
                                  NO_NUMBER, NO_STRING);
}

static bool is_usual_root(Text name) {
  static const char *const ROOTS[] = {"_start",
                                      "main",
                                      "__libc_start_main",
                                      "__libc_start_call_main",
                                      "start_thread",
                                      "clone",
                                      "clone3",
                                      "__clone",
                                      "__clone3",
                                      "thread_start",
                                      "ret_from_fork",
                                      "ret_from_fork_asm",
                                      "secondary_startup_64",
                                      "secondary_startup_64_no_verify",
                                      "common_startup_64",
                                      "runtime.goexit",
                                      "runtime.goexit.abi0"};
  for (size_t i = 0; i < COUNT_OF(ROOTS); i++)
    if (text_equals(name, text_of(ROOTS[i]))) return true;
  return false;
}

static FrameParts parse_frame(Text text) { return (FrameParts){.name = name_without_offset(text)}; }

static void read_stack(Report *reader, Text value, Text names) {
  StackText *text = reader->text;
  if (!reader->events.count) start_event(reader, TEXT(""));
  if (!task_ok(text->task)) return;
  Event *event = &reader->events.items[reader->events.count - 1];
  Stack stack = {.origin = reader->origin};
  bool is_percent = take_percent(&value, &stack.value);
  if (event->stack_count++ && is_percent != event->is_percent)
    fail_with_advice(reader, "that mixes counts and percentages");
  event->is_percent = is_percent;
  if (!is_percent) stack_text_count(text, value, &stack.value);
  task_add(text->task, &event->total, stack.value);
  Text first = {0}, last = {0};
  int64_t root_place = -1;
  while (names.size && task_tick(text->task, 1)) {
    last = text_split(&names, ';');
    if (root_place < 0 && is_usual_root(last)) root_place = stack.frame_count;
    if (!stack.frame_count++) first = last;
    (void)VECTOR_PUSH(text->task, &reader->frames, stack_text_frame(text, last, parse_frame));
  }
  Text symbol = buffer_text(&reader->symbol);
  reader->votes_of_symbols += text_equals(last, symbol) - text_equals(first, symbol);
  reader->votes_of_ends += is_usual_root(first) - is_usual_root(last);
  // What calls `main` often has no name.
  if (root_place >= 0)
    reader->votes_of_middles += number_compare(stack.frame_count - 1 - root_place, root_place);
  reader->has_callers = reader->has_callers || stack.frame_count > 1;
  (void)VECTOR_PUSH(text->task, &reader->stacks, stack);
}

static void read_line(Report *reader, Line line) {
  Text value, stack;
  if (line.text.data[0] == '#')
    read_comment(reader, line.text);
  else if (is_row(line))
    read_row(reader, line);
  else if (split_stack_line(line, &value, &stack))
    read_stack(reader, value, stack);
  else if (line.text.data[0] == '|' || text_starts_with(line.text, TEXT("--")))
    fail_with_advice(reader, "whose stacks are drawn as trees");
  else
    stack_text_skip(reader->text, "neither a row nor a stack", line.text);
}

// Metrics are named as those of `perf script` are.
static uint32_t add_metric(Report *reader, const Event *event) {
  Builder *builder = reader->text->builder;
  Text event_name = profile_text(builder->profile, event->name);
  bool is_period = !event->is_percent && event->total > event->most_samples;
  bool is_clock = text_starts_with(event_name, TEXT("cpu-clock")) ||
                  text_starts_with(event_name, TEXT("task-clock"));
  Buffer name = {.task = builder->task};
  if (!is_period) buffer_append(&name, event->is_percent ? TEXT("percent") : TEXT("samples"));
  if (!is_period && reader->events.count > 1) buffer_append_char(&name, ':');
  if (is_period || reader->events.count > 1) buffer_append(&name, event_name);
  if (!name.size) buffer_append(&name, TEXT("period"));
  if (metric_find(builder->profile, buffer_text(&name)) != NONE)
    task_fail(builder->task, "line %" PRId64 ": a second table of the event '%.*s'", event->line,
              TEXT_SHOWN(event_name));
  builder_series(builder, SERIES_UNTIMED);
  uint32_t metric = builder_metric(builder, buffer_text(&name),
                                   event->is_percent       ? TEXT("percent")
                                   : is_period && is_clock ? TEXT("nanoseconds")
                                                           : TEXT("count"));
  buffer_free(&name);
  int64_t whole = is_period ? event->periods : event->least_samples;
  if (!event->is_percent && event->total < whole)
    builder_problem(builder, event->line,
                    "the stacks add up to %" PRId64 " of %" PRId64
                    "; perf leaves out the lightest unless it is given `-g folded,0`",
                    event->total, whole);
  return metric;
}

static bool starts_at_the_root(const Report *reader) {
  int64_t votes[] = {reader->votes_of_symbols, reader->votes_of_ends, reader->votes_of_middles};
  for (size_t i = 0; i < COUNT_OF(votes); i++)
    if (votes[i]) return votes[i] > 0;
  if (reader->has_callers)
    builder_problem(reader->text->builder, NO_NUMBER,
                    "nothing tells which end of a stack is its root, so the first frame is taken "
                    "for it; `perf report -s comm,sym` tells");
  return true;
}

static void add_stacks(Report *reader) {
  Builder *builder = reader->text->builder;
  bool is_root_first = starts_at_the_root(reader);
  const uint32_t *frames = reader->frames.items;
  const Stack *stack = reader->stacks.items;
  for (size_t index = 0; index < reader->events.count; index++) {
    const Event *event = &reader->events.items[index];
    uint32_t metric = event->stack_count ? add_metric(reader, event) : NONE;
    for (size_t i = 0; i < event->stack_count && task_ok(builder->task); i++, stack++) {
      uint32_t callsite = NONE;
      for (uint32_t depth = 0, count = stack->frame_count; depth < count; depth++)
        callsite =
            builder_callsite(builder, callsite, frames[is_root_first ? depth : count - 1 - depth]);
      frames += stack->frame_count;
      int64_t value = stack->value;
      if (event->is_percent) builder_align_decimals(builder, metric, &value, PERCENT_DECIMALS);
      // Each metric has a series of its own, so both have the same index.
      builder_sample(builder, metric, 0, callsite, stack->origin, &value);
    }
  }
}

static bool perf_report_read(StackText *text) {
  Report reader = {.text = text, .symbol.task = text->task};
  for (Line line; stack_text_line(text, &line);) read_line(&reader, line);
  if (!reader.stacks.count) fail_with_advice(&reader, "without folded stacks");
  if (task_ok(text->task)) add_stacks(&reader);
  VECTOR_FREE(&reader.events);
  VECTOR_FREE(&reader.stacks);
  VECTOR_FREE(&reader.frames);
  buffer_free(&reader.symbol);
  return task_ok(text->task);
}

// ---- Detection

// With -q there are no titles, and then nearly all lines must be rows or stacks.
static Probe perf_report_probe(Text start, bool is_all) {
  size_t stacks = 0, others = 0;
  bool saw_title = false;
  for (Line line; line_take(&start, is_all, &line);) {
    Text value, stack;
    FoldedLine folded;
    if (!line.text.size) continue;
    if (line.text.data[0] == '#')
      saw_title = saw_title || is_event_title(line.text);
    else if (is_row(line) && saw_title)
      return PROBE_YES;
    else if (!split_stack_line(line, &value, &stack) ||
             folded_line_parse(line.text, &folded) == LINE_STACK)
      others += !is_row(line);
    else if (has_joined_frames(stack))
      stacks++;
    else
      others += text_contains(stack, TEXT(" "));
  }
  return stacks > 4 * others ? PROBE_YES : PROBE_NO;
}

const Dialect PERF_REPORT_DIALECT = {perf_report_probe, perf_report_read};
