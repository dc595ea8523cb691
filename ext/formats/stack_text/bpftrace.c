// bpftrace's maps: `@NAME[KEY, KEY]: VALUE`, where a key that is a stack has a line for each frame.
#include "base/buffer.h"
#include "formats/stack_text/dialect.h"

// Takes `@NAME` off a line that starts with it.
static bool take_map_name(Text *text, Text *name) {
  if (!take_prefix(text, TEXT("@"))) return false;
  size_t size = 0;
  while (size < text->size && text->data[size] != '[' && text->data[size] != ':')
    if (char_is_space(text->data[size++])) return false;
  *name = text_head(*text, size);
  *text = text_from(*text, size);
  return text->size > 0;
}

// Whether the rest of an entry's first line leaves off where a stack begins.
static bool opens_stack(Text rest) {
  return text_equals(rest, TEXT("[")) || (rest.data[0] == '[' && text_ends_with(rest, TEXT(",")));
}

// Splits `KEYS]: VALUE`.
static bool split_value(Text text, Text *keys, Text *value) {
  for (size_t end = text.size; end > 1; end--) {
    if (text.data[end - 2] != ']' || text.data[end - 1] != ':') continue;
    *keys = text_head(text, end - 2);
    *value = text_trim(text_from(text, end));
    return true;
  }
  return false;
}

// A stack of no frames is printed as nothing, so its entry has a single line.
static bool has_empty_key(Text keys) {
  keys = text_trim(keys);
  return !keys.size || keys.data[0] == ',' || text_ends_with(keys, TEXT(",")) ||
         text_contains(keys, TEXT(", ,"));
}

static bool follows_stack(Text text) { return text.data[0] == ',' || text.data[0] == ']'; }

// ---- Reading

typedef struct {
  StackText *text;
  Pool metric_names; // an id, less one, is the index of the map's series
  Pool passed_over;  // maps that were noted as unusable
  Buffer name;       // of the open entry's map
  uint32_t root;     // the callsite of its other keys, or NONE
  int64_t line;      // where it started; 0 if none is open
  bool in_histogram;
} Maps;

static void add_keys(Maps *reader, Text keys) {
  Builder *builder = reader->text->builder;
  while (keys.size) {
    Text key = text_trim(text_split(&keys, ','));
    if (key.size)
      reader->root = builder_callsite(builder, reader->root, builder_named_frame(builder, key));
  }
}

// A metric called `count` would be taken for a heap's live objects.
static void keep_the_at_sign(Builder *builder, uint32_t metric, Text name) {
  Buffer whole = {.task = builder->task};
  buffer_append_char(&whole, '@');
  buffer_append(&whole, name);
  builder->profile->metrics.items[metric].name = builder_string(builder, buffer_text(&whole));
  buffer_free(&whole);
}

static uint32_t series_of_map(Maps *reader) {
  Builder *builder = reader->text->builder;
  Text name = reader->name.size ? buffer_text(&reader->name) : TEXT("samples");
  StringId id = pool_intern(builder->task, &reader->metric_names, name);
  if (id > builder->profile->series.count) {
    builder_series(builder, SERIES_UNTIMED);
    uint32_t metric = builder_metric(builder, name, TEXT("count"));
    if (metric != NONE && metric_heap_role(builder->profile, metric) != NOT_HEAP)
      keep_the_at_sign(builder, metric, name);
  }
  return id - 1;
}

// Scripts leave their working maps behind, with any number of entries, so each is noted once.
static void pass_over_map(Maps *reader, const char *why) {
  StackText *text = reader->text;
  Text name = buffer_text(&reader->name);
  if (!pool_find(&reader->passed_over, name) && pool_intern(text->task, &reader->passed_over, name))
    builder_skipped(text->builder, text->input->line, "the map @%.*s %s", TEXT_SHOWN(name), why);
}

static void close_entry(Maps *reader, Text keys, Text value) {
  StackText *text = reader->text;
  Text digits = value;
  take_prefix(&digits, TEXT("-"));
  int64_t count = 0;
  reader->line = 0;
  if (!value.size && !text->input->line_was_ended) {
    stack_text_skip(text, "", keys);
  } else if (!is_digits(digits)) {
    reader->in_histogram = !value.size;
    pass_over_map(reader, "has no single number for a stack; fill it with count() or sum()");
  } else if (stack_text_count(text, value, &count)) {
    add_keys(reader, keys);
    uint32_t series = series_of_map(reader);
    builder_sample(text->builder, series, 0, stack_text_callsite(text, reader->root), 0, &count);
  }
}

static void drop_entry(Maps *reader) {
  if (reader->line)
    builder_skipped(reader->text->builder, reader->line, "the stack is cut off before its count");
  reader->line = 0;
}

static void open_entry(Maps *reader, Text name, Text rest) {
  drop_entry(reader);
  reader->text->frames.count = reader->name.size = 0;
  buffer_append(&reader->name, name);
  reader->root = NONE;
  reader->in_histogram = false;
  Text keys, value;
  if (opens_stack(rest)) {
    reader->line = reader->text->input->line;
    add_keys(reader, text_from(rest, 1));
  } else if (take_prefix(&rest, TEXT("[")) && split_value(rest, &keys, &value) &&
             has_empty_key(keys)) {
    close_entry(reader, keys, value);
  } else {
    reader->in_histogram = text_ends_with(rest, TEXT(":"));
    pass_over_map(reader, "has an entry without a stack");
  }
}

static void read_line(Maps *reader, Text line) {
  StackText *text = reader->text;
  Text rest = line, name, keys, value;
  if (take_map_name(&rest, &name)) {
    open_entry(reader, name, rest);
  } else if (!reader->line) {
    if (!line_is_remark(line) && !(reader->in_histogram && text_ends_with(line, TEXT("|"))))
      stack_text_skip(text, "outside any map", line);
  } else if (!follows_stack(line)) {
    stack_text_push(text, stack_text_frame(text, line, traced_frame_parse));
  } else if (split_value(line, &keys, &value)) {
    close_entry(reader, keys, value);
  } else {
    add_keys(reader, line);
  }
}

static bool bpftrace_read(StackText *text) {
  Maps reader = {.text = text, .name.task = text->task};
  for (Line line; stack_text_line(text, &line);) read_line(&reader, line.text);
  drop_entry(&reader);
  if (!reader.metric_names.entries.count) stack_text_fail_if_skipped(text);
  pool_free(&reader.metric_names);
  pool_free(&reader.passed_over);
  buffer_free(&reader.name);
  return task_ok(text->task);
}

// ---- Detection

// Some entry must have a stack, and most lines must belong to maps.
static Probe bpftrace_probe(Text start, bool is_all) {
  size_t in_maps = 0, others = 0, open_lines = 0;
  bool saw_stack = false;
  for (Line line; line_take(&start, is_all, &line);) {
    Text rest = line.text, name, keys, value;
    if (!rest.size) continue;
    if (take_map_name(&rest, &name)) {
      others += open_lines;
      open_lines = opens_stack(rest);
      in_maps += !open_lines;
      saw_stack = saw_stack || text_starts_with(rest, TEXT("[]: "));
    } else if (!open_lines) {
      others += !line_is_remark(line.text) && !text_ends_with(line.text, TEXT("|"));
    } else if (follows_stack(line.text) && split_value(line.text, &keys, &value)) {
      in_maps += open_lines + 1;
      open_lines = 0;
      saw_stack = true;
    } else {
      open_lines++;
    }
  }
  if (in_maps + open_lines <= others) return PROBE_NO;
  return saw_stack ? PROBE_YES : PROBE_NEED_MORE;
}

const Dialect BPFTRACE_DIALECT = {bpftrace_probe, bpftrace_read};
