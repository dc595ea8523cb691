// DTrace's aggregations. An entry is its keys and then its count, side by side in columns, except
// that a stack ends the line and has a line for each frame. So `@[pid, ustack(), execname]` gives:
//
//       4242
//                 shop`price+0x1c
//                 shop`main+0x40
//     shop                                                              7
//
// Nothing marks a number as a key or as a count. Its width and the lines around it must tell.
#include <inttypes.h>

#include "base/buffer.h"
#include "formats/perf_script/lines.h"
#include "formats/stack_text/dialect.h"
#include "formats/stack_text/repeats.h"

// A count has 64 bits, and is printed wider than a key of 32 bits such as `pid`.
enum {
  STRING_INDENT = 2,
  STRING_WIDTH = 52,
  NARROW_NUMBER_WIDTH = 9,
  COUNT_WIDTH = 17,
  FRAME_INDENT = 14
};

typedef enum { FRAME, NUMBER, COLUMNS, HISTOGRAM, FIRING, REMARK, UNINDENTED, END } Kind;

// Takes a number off the end of the text, with the spaces before it. Empty if there is none.
static Text take_last_number(Text *text) {
  size_t start = text_past_last(*text, ' ');
  Text number = text_from(*text, start);
  if (!is_count(number)) return (Text){0};
  *text = text_trim(text_head(*text, start));
  return number;
}

static bool ends_in_number(Text text) { return take_last_number(&text).size > 0; }

// Whether the last key is a string such as `Worker 1`. A count that short has more spaces before
// it.
static bool ends_in_numbered_name(Line line) {
  Text before = line.text, number = take_last_number(&before);
  return line.indent >= STRING_INDENT && number.size && number.size < COUNT_WIDTH - 1 &&
         before.size + 1 + number.size == line.text.size;
}

static bool ends_in_narrow_number(Line line) {
  Text before = line.text;
  take_last_number(&before);
  size_t end = line.indent + line.text.size, start = before.size ? line.indent + before.size : 0;
  return line.indent &&
         (end - start == NARROW_NUMBER_WIDTH || end == STRING_WIDTH + NARROW_NUMBER_WIDTH);
}

static Kind kind_of(Line line) {
  Text text = line.text, rest = text;
  if ((char_is_digit(text.data[0]) || text.data[0] == '-') && is_count(word_take(&rest).text)) {
    if (!rest.size) return NUMBER;
    // The keys `pid, tid, execname` may look the same, but start with a wider number.
    bool is_key = line.indent + text.size - rest.size >= NARROW_NUMBER_WIDTH;
    if (!is_key && line_is_probe_firing(text)) return FIRING;
    if (line.indent) return COLUMNS;
  }
  if (line_starts_histogram(line)) return HISTOGRAM;
  if (line.indent) return line.indent <= STRING_INDENT ? COLUMNS : FRAME;
  if (line_is_remark(text)) return REMARK;
  // The `%k` of printa() does not indent.
  bool is_frame = frame_has_module(text) || text_starts_with(text, TEXT("0x"));
  return is_frame && !ends_in_number(text) ? FRAME : UNINDENTED;
}

// ---- What the start of the text tells about all of it

enum { SHAPE_BYTES = 1 << 16 };

typedef struct {
  int64_t spacing;      // 2 if a blank line was put after every line, else 1
  bool is_flat;         // frames are not indented
  bool is_bare;         // a count is all that lies between two stacks, so there are no keys
  bool has_wide_counts; // else a format of printa() has set the widths, and they tell nothing
  bool leads_with_keys; // no blank line follows the first count, as it would for a stack
  size_t keys_width;    // of the line that follows it
} Shape;

static bool ends_in_number_column(const Shape *shape, Line line) {
  return ends_in_number(line.text) && (shape->is_flat || !ends_in_numbered_name(line));
}

static Shape find_shape(Input *input) {
  Shape shape = {.spacing = 2};
  Text start = input_peek(input, SHAPE_BYTES);
  if (start.size > SHAPE_BYTES) start.size = SHAPE_BYTES;
  enum { NOTHING, FRAMES, COUNT, NEXT_ENTRY } seen = NOTHING;
  int64_t gap = 1, gap_after_count = INT64_MAX;
  Kind last = END, last_but_one = END;
  for (Line line; line_take(&start, false, &line); gap++) {
    if (!line.text.size) continue;
    Kind kind = kind_of(line);
    if (last_but_one == FRAME && last == NUMBER && kind == FRAME) shape.is_bare = true;
    last_but_one = last;
    last = kind;
    if (seen != NOTHING && gap == 1) shape.spacing = 1;
    if (seen == NOTHING && kind == FRAME) {
      shape.is_flat = !line.indent;
      seen = FRAMES;
    } else if (seen == FRAMES && kind != FRAME && ends_in_number_column(&shape, line) &&
               !ends_in_narrow_number(line)) {
      shape.has_wide_counts = line.indent && line.indent + line.text.size >= COUNT_WIDTH;
      seen = COUNT;
    } else if (seen == COUNT) {
      if (kind == NUMBER || kind == COLUMNS || (kind == UNINDENTED && shape.is_flat))
        gap_after_count = gap;
      shape.keys_width = line.indent + line.text.size;
      seen = NEXT_ENTRY;
    }
    gap = 0;
  }
  shape.leads_with_keys = gap_after_count <= shape.spacing;
  return shape;
}

// ---- Reading

// A line that is either the first keys of an entry, or all of an entry whose stack is empty.
typedef struct {
  Buffer text;
  int64_t line;  // 0 if there is none
  bool is_apart; // a blank line comes before it, which is all that an empty stack leaves
  bool is_narrow;
  size_t width;
} Undecided;

typedef struct {
  StackText *text;
  Shape shape;
  uint32_t series;               // NONE before the first entry
  int64_t first_line, last_line; // of the entry so far; the first is 0 if there is none
  uint32_t root;                 // the callsite of its keys, or NONE
  uint64_t hash;
  Undecided undecided;
  Repeats repeats;
  bool has_latest_count, has_risen, has_fallen;
} Aggregation;

static void forget_entry(Aggregation *reader) {
  stack_text_forget(reader->text);
  reader->root = NONE;
  reader->hash = 0;
  reader->first_line = 0;
}

static void drop_entry(Aggregation *reader) {
  stack_text_skip_uncounted(reader->text, reader->first_line, reader->last_line);
  forget_entry(reader);
}

static void add_keys(Aggregation *reader, Text keys) {
  Builder *builder = reader->text->builder;
  while (keys.size) {
    Text key = keys;
    if (!take_until(&keys, TEXT("  "), &key)) keys.size = 0;
    keys = text_trim(keys);
    reader->hash = entry_hash_add(reader->hash, key);
    reader->root = builder_callsite(builder, reader->root, builder_named_frame(builder, key));
  }
}

// Nothing is printed between two aggregations, but each is sorted by itself.
static void check_for_another_aggregation(Aggregation *reader, int64_t count) {
  StackText *text = reader->text;
  int64_t before = reader->repeats.latest_count;
  if (repeats_add(&reader->repeats, reader->hash, count))
    builder_problem(text->builder, text->input->line,
                    "the first stacks have come again, and are added up; that is wrong for two "
                    "aggregations, or for printa() without trunc()");
  if (reader->has_latest_count && count > before) reader->has_risen = true;
  if (reader->has_latest_count && count < before && reader->has_risen && !reader->has_fallen) {
    reader->has_fallen = true;
    builder_problem(text->builder, text->input->line,
                    "the counts fall, so another aggregation may start here; all are added up");
  }
  reader->has_latest_count = true;
}

static void close_entry(Aggregation *reader, Text columns) {
  StackText *text = reader->text;
  if (reader->series == NONE) {
    reader->series = builder_series(text->builder, SERIES_UNTIMED);
    builder_metric(text->builder, TEXT("samples"), TEXT("count"));
  }
  int64_t count = 0;
  if (!stack_text_count(text, take_last_number(&columns), &count)) return;
  add_keys(reader, columns);
  check_for_another_aggregation(reader, count);
  builder_sample(text->builder, reader->series, 0, stack_text_callsite(text, reader->root), 0,
                 &count);
  forget_entry(reader);
}

// `is_apart` says that a blank line comes before the next one.
static void decide(Aggregation *reader, Kind next, bool is_apart) {
  const Undecided *undecided = &reader->undecided;
  Text columns = buffer_text(&undecided->text);
  Builder *builder = reader->text->builder;
  bool has_number = ends_in_number(columns);
  bool must_be_keys =
      has_number ? undecided->is_narrow || reader->shape.leads_with_keys : !is_apart;
  // Its width tells it from a row of an aggregation without stacks.
  bool opens_empty_stack =
      (next == NUMBER || next == COLUMNS) &&
      (undecided->is_narrow || undecided->width == reader->shape.keys_width || !has_number);
  bool opens_first_stack = next == FRAME && !is_apart && reader->series == NONE;
  if (opens_first_stack && !must_be_keys && reader->shape.is_flat) {
    task_fail(builder->task, "line %" PRId64 ": a count comes before its stack; use printa(@)",
              undecided->line);
  } else if (opens_first_stack || (must_be_keys && (next == FRAME || opens_empty_stack))) {
    reader->first_line = undecided->line;
    add_keys(reader, columns);
  } else if (has_number && !must_be_keys && undecided->is_apart && is_apart) {
    close_entry(reader, columns);
  } else {
    builder_skipped(builder, undecided->line, "this belongs to no stack: '%.*s'",
                    TEXT_SHOWN(columns));
  }
  reader->undecided.line = 0;
}

static void read_columns(Aggregation *reader, Line line, bool is_apart) {
  int64_t number = reader->text->input->line;
  bool has_number = ends_in_number_column(&reader->shape, line);
  bool is_narrow = has_number && reader->shape.has_wide_counts && ends_in_narrow_number(line);
  if (!reader->first_line && (has_number || !line.indent)) {
    Undecided *undecided = &reader->undecided;
    undecided->text.size = 0;
    buffer_append(&undecided->text, line.text);
    undecided->line = number;
    undecided->is_apart = is_apart;
    undecided->is_narrow = is_narrow;
    undecided->width = line.indent + line.text.size;
  } else if (has_number && !is_narrow) {
    close_entry(reader, line.text);
  } else {
    if (!reader->first_line) reader->first_line = number;
    stack_text_end_stack(reader->text);
    add_keys(reader, line.text);
  }
}

static void read_frame(Aggregation *reader, Text frame, bool is_apart) {
  StackText *text = reader->text;
  if (!reader->first_line) reader->first_line = text->input->line;
  if (is_apart) stack_text_end_stack(text);
  reader->hash = entry_hash_add(reader->hash, frame);
  stack_text_push(text, stack_text_frame(text, frame, traced_frame_parse));
}

// Where frames are not indented, one without a module, as jstack() prints them, looks like a key.
static Kind kind_of_flat_line(const Aggregation *reader, Text line) {
  bool is_in_stack = reader->text->frames.count > 0;
  if (reader->shape.is_bare) return is_in_stack ? FRAME : UNINDENTED;
  return is_in_stack && !ends_in_number(line) ? FRAME : COLUMNS;
}

static void read_line(Aggregation *reader, Line line) {
  StackText *text = reader->text;
  Kind kind = kind_of(line);
  if (kind == UNINDENTED && reader->shape.is_flat && !text_starts_with(line.text, TEXT("dtrace: ")))
    kind = kind_of_flat_line(reader, line.text);
  else if (!line.indent && !reader->shape.is_flat && (kind == FRAME || kind == NUMBER))
    kind = UNINDENTED;
  if (kind == REMARK && line_is_comment(line.text)) return;
  bool is_apart =
      !reader->last_line || text->input->line > reader->last_line + reader->shape.spacing;
  bool is_of_entry = kind == FRAME || kind == NUMBER || kind == COLUMNS;
  if (reader->undecided.line) decide(reader, kind, is_apart || !is_of_entry);
  if (kind == FRAME) {
    read_frame(reader, line.text, is_apart);
  } else if (is_of_entry) {
    read_columns(reader, line, is_apart);
  } else if (kind == HISTOGRAM) {
    stack_text_refuse_histogram(text);
  } else {
    // Else it is a message that fell into the middle of a stack.
    if (is_apart || kind == FIRING) drop_entry(reader);
    if (kind == FIRING) reader->has_latest_count = reader->has_risen = false;
    if (kind == UNINDENTED) stack_text_skip(text, "neither a frame nor a count", line.text);
  }
  reader->last_line = text->input->line;
}

static bool dtrace_read(StackText *text) {
  Aggregation reader = {.text = text,
                        .shape = find_shape(text->input),
                        .series = NONE,
                        .root = NONE,
                        .undecided.text.task = text->task};
  for (Line line; stack_text_line(text, &line);) read_line(&reader, line);
  if (reader.undecided.line) decide(&reader, END, true);
  if (reader.first_line)
    builder_skipped(text->builder, reader.first_line, "the last stack is cut off before its count");
  if (reader.series == NONE) stack_text_fail_if_skipped(text);
  buffer_free(&reader.undecided.text);
  return task_ok(text->task);
}

// ---- Detection

// Most lines must lie in stacks that come to an end. One is enough if it has a frame with a module
// or follows DTrace's title; else it takes two.
static Probe dtrace_probe(Text start, bool is_all) {
  size_t in_stacks = 0, others = 0, frames = 0, evidence = 0;
  bool saw_title = false, has_module = false;
  for (Line line; line_take(&start, is_all, &line);) {
    if (!line.text.size) continue;
    Kind kind = kind_of(line);
    if (kind == FRAME && (!line.indent || line.indent == FRAME_INDENT) && may_be_frame(line.text)) {
      frames++;
      has_module = has_module || frame_has_module(line.text);
      continue;
    }
    if (kind == HISTOGRAM && (has_module || !others)) return PROBE_YES;
    bool is_end = kind == FIRING || (kind != FRAME && ends_in_number(line.text));
    if (frames && is_end && (line.indent || has_module)) {
      evidence += has_module || saw_title ? 2 : line.indent > FRAME_INDENT;
      in_stacks += frames + 1;
      frames = 0;
      has_module = false;
    } else if (kind == FIRING || kind == REMARK) {
      saw_title = saw_title || !line_is_comment(line.text);
    } else if (kind != NUMBER && kind != COLUMNS) {
      others++;
    }
  }
  if (evidence >= 2 && in_stacks > others) return PROBE_YES;
  return !evidence && frames > others && (has_module || saw_title) ? PROBE_NEED_MORE : PROBE_NO;
}

const Dialect DTRACE_DIALECT = {dtrace_probe, dtrace_read};
