// The call graph of macOS' `sample`: a tree for each thread, in which a line's count includes those
// of the lines that are indented below it.
#include <inttypes.h>

#include "formats/perf_script/lines.h"
#include "formats/stack_text/dialect.h"

#define GRAPH_START "Call graph:"
#define REPORT_START "Analysis of sampling "

typedef struct {
  size_t column; // of the count
  Text count, rest;
} GraphLine;

// `+   ! : 12 REST`
static bool parse_graph_line(Line line, GraphLine *parsed) {
  Text text = line.text;
  size_t start = 0;
  for (; start < text.size; start++) {
    char c = text.data[start];
    if (c != ' ' && c != '+' && c != '!' && c != ':' && c != '|') break;
  }
  text = text_from(text, start);
  parsed->column = line.indent + start;
  parsed->count = text_split(&text, ' ');
  parsed->rest = text;
  return is_digits(parsed->count) && text.size;
}

// `NAME  (in LIBRARY) + 12,40  [0x1000,0x101c]  FILE:LINE`
static FrameParts parse_frame(Text text) {
  FrameParts parts = {.name = text, .line = NO_NUMBER};
  Text before;
  if (take_until(&text, TEXT(" (in "), &parts.name)) {
    if (!take_until(&text, TEXT(") "), &parts.library)) parts.library = text_split(&text, ')');
    if (take_until(&text, TEXT("]  "), &before)) frame_parts_locate(&parts, text);
  } else {
    take_until(&text, TEXT("  [0x"), &parts.name);
  }
  parts.name = text_trim(parts.name);
  if (text_equals(parts.name, TEXT("???"))) parts.name = (Text){0};
  if (text_equals(parts.library, TEXT("<unknown binary>"))) parts.library = (Text){0};
  return parts;
}

// ---- Reading

typedef struct {
  size_t column;
  uint32_t callsite; // NONE for a thread
  int64_t self;      // its count, less those of its children so far
} Level;

typedef struct {
  StackText *text;
  uint32_t series, process, origin;
  VECTOR(Level) path;
} Graph;

static void close_levels(Graph *reader, size_t column) {
  while (reader->path.count && reader->path.items[reader->path.count - 1].column >= column) {
    const Level *level = &reader->path.items[--reader->path.count];
    if (level->self)
      builder_sample(reader->text->builder, reader->series, 0, level->callsite, reader->origin,
                     &level->self);
  }
}

// After `Thread_`: `ID: NAME`, `ID   DispatchQueue_1: QUEUE  (serial)`, both, or only the id.
static void start_thread(Graph *reader, Text text) {
  Builder *builder = reader->text->builder;
  Text id = word_take(&text).text, name = {0}, before;
  if (text_ends_with(id, TEXT(":"))) {
    id.size--;
    name = text;
    take_until(&text, TEXT("   DispatchQueue_"), &name);
  } else if (take_until(&text, TEXT(": "), &before)) {
    name = text;
    take_until(&text, TEXT("  ("), &name);
  }
  int64_t tid;
  if (!text_to_integer(id, &tid)) tid = NO_NUMBER;
  uint32_t thread =
      builder_thread(builder, reader->process, tid, builder_string(builder, text_trim(name)));
  reader->origin = builder_origin(builder, thread, NO_NUMBER, NO_STRING);
}

// A line that is passed over would leave its samples with its caller, so damage is an error.
static bool fail_at_line(const Graph *reader, const char *why, Text text) {
  return task_fail(reader->text->task, "line %" PRId64 ": %s: '%.*s'", reader->text->input->line,
                   why, TEXT_SHOWN(text));
}

static bool read_graph_line(Graph *reader, Line line) {
  enum { COLUMNS_PER_LEVEL = 2 };
  StackText *text = reader->text;
  GraphLine parsed;
  if (!parse_graph_line(line, &parsed))
    return fail_at_line(reader, "not a count and a frame", line.text);
  Level level = {.column = parsed.column, .callsite = NONE};
  if (!stack_text_count(text, parsed.count, &level.self)) return false;
  close_levels(reader, level.column);
  if (!reader->path.count) {
    if (!text_take_prefix(&parsed.rest, TEXT("Thread_")))
      return fail_at_line(reader, "a frame outside any thread", parsed.rest);
    start_thread(reader, parsed.rest);
  } else {
    Level *parent = &reader->path.items[reader->path.count - 1];
    if (level.column != parent->column + COLUMNS_PER_LEVEL)
      return fail_at_line(reader, "the indentation fits no caller", parsed.rest);
    if (level.self > parent->self)
      return fail_at_line(reader, "more samples than its caller has left", parsed.rest);
    parent->self -= level.self;
    level.callsite = builder_callsite(text->builder, parent->callsite,
                                      stack_text_frame(text, parsed.rest, parse_frame));
  }
  return VECTOR_PUSH(text->task, &reader->path, level);
}

static void read_graph(Graph *reader) {
  StackText *text = reader->text;
  bool has_end = false;
  for (Line line; !has_end && stack_text_line(text, &line);) {
    if (!line.indent && line_is_comment(line.text)) continue;
    has_end = text_starts_with(line.text, TEXT("Total number in stack")) ||
              text_starts_with(line.text, TEXT("Sort by top of stack")) ||
              text_starts_with(line.text, TEXT("Binary Images"));
    bool is_whole = text->input->line_was_ended || (text_contains(line.text, TEXT("  [0x")) &&
                                                    text_ends_with(line.text, TEXT("]")));
    if (!has_end && is_whole) read_graph_line(reader, line);
  }
  close_levels(reader, 0);
  if (!has_end)
    builder_skipped(text->builder, text->input->line,
                    "the call graph is cut off: the last stack's callers may have too much self");
}

// `NAME (pid 512) every 1 millisecond`
static void read_title(Graph *reader, Text text) {
  Builder *builder = reader->text->builder;
  Text name, digits;
  int64_t pid;
  if (!take_until(&text, TEXT(" (pid "), &name) || !take_until(&text, TEXT(") every "), &digits) ||
      !text_to_integer(digits, &pid))
    return;
  reader->process = builder_process(builder, pid, builder_string(builder, name));
  builder_metadata(builder, TEXT("interval"), text);
}

static bool macos_sample_read(StackText *text) {
  Graph reader = {.text = text, .series = builder_series(text->builder, SERIES_UNTIMED)};
  builder_metric(text->builder, TEXT("samples"), TEXT("count"));
  bool has_graph = false;
  for (Line line; stack_text_line(text, &line);) {
    if (text_take_prefix(&line.text, TEXT(REPORT_START))) {
      read_title(&reader, line.text);
    } else if (text_equals(line.text, TEXT(GRAPH_START))) {
      has_graph = true;
      read_graph(&reader);
    }
  }
  VECTOR_FREE(&reader.path);
  return has_graph ? task_ok(text->task)
                   : task_fail(text->task, "the report of `sample` ends before its call graph");
}

// ---- Detection

static Probe macos_sample_probe(Text start, bool is_all) {
  bool is_first = true, follows_start = false;
  for (Line line; line_take(&start, is_all, &line);) {
    GraphLine parsed;
    if (!line.text.size) continue;
    if ((is_first && text_starts_with(line.text, TEXT(REPORT_START)) &&
         text_contains(line.text, TEXT(" (pid "))) ||
        (follows_start && parse_graph_line(line, &parsed) &&
         text_starts_with(parsed.rest, TEXT("Thread_"))))
      return PROBE_YES;
    is_first = false;
    follows_start = text_equals(line.text, TEXT(GRAPH_START));
  }
  return PROBE_NO;
}

const Dialect MACOS_SAMPLE_DIALECT = {macos_sample_probe, macos_sample_read};
