// bpftrace's maps: `@NAME[KEY, KEY]: VALUE`, where a key that is a stack has a line for each frame.
#include "formats/stack_text/bpftrace_maps.h"

// Takes `@NAME` off a line that starts with it.
static bool take_map_name(Text *text, Text *name) {
  if (!text_take_prefix(text, TEXT("@"))) return false;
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

static bool follows_stack(Text text) { return text.data[0] == ',' || text.data[0] == ']'; }

// ---- Reading

typedef struct {
  Maps maps;
  int64_t line; // where the open entry started; 0 if none is open
  bool in_histogram;
} Entries;

static void close_entry(Entries *reader, Text keys, Text value) {
  StackText *text = reader->maps.text;
  int64_t count = 0;
  reader->line = 0;
  if (!value.size && !text->input->line_was_ended) {
    stack_text_skip(text, "", keys);
  } else if (!is_count(value)) {
    reader->in_histogram = !value.size;
    maps_pass_over(&reader->maps, text->input->line, WITHOUT_NUMBER);
  } else if (stack_text_count(text, value, &count)) {
    maps_add_keys(&reader->maps, keys);
    maps_close_entry(&reader->maps, text->input->line, count);
  }
}

static void drop_entry(Entries *reader) {
  if (reader->line)
    builder_skipped(reader->maps.text->builder, reader->line,
                    "the stack is cut off before its count");
  reader->line = 0;
}

static void open_entry(Entries *reader, Text name, Text rest) {
  int64_t line = reader->maps.text->input->line;
  drop_entry(reader);
  maps_open_entry(&reader->maps, name);
  reader->in_histogram = false;
  Text keys, value;
  if (opens_stack(rest)) {
    reader->line = line;
    maps_add_keys(&reader->maps, text_from(rest, 1));
  } else if (text_take_prefix(&rest, TEXT("[")) && split_value(rest, &keys, &value) &&
             keys_have_empty_stack(keys)) {
    close_entry(reader, keys, value);
  } else {
    reader->in_histogram = text_ends_with(rest, TEXT(":"));
    maps_pass_over(&reader->maps, line, WITHOUT_STACK);
  }
}

static void read_line(Entries *reader, Text line) {
  Text rest = line, name, keys, value;
  if (take_map_name(&rest, &name)) {
    open_entry(reader, name, rest);
  } else if (!reader->line) {
    if (!line_is_remark(line) && !(reader->in_histogram && text_ends_with(line, TEXT("|"))))
      stack_text_skip(reader->maps.text, "outside any map", line);
  } else if (!follows_stack(line)) {
    maps_add_frame(&reader->maps, line);
  } else if (split_value(line, &keys, &value)) {
    close_entry(reader, keys, value);
  } else {
    maps_add_keys(&reader->maps, line);
  }
}

static bool bpftrace_read(StackText *text) {
  Entries reader = {.maps = maps_start(text)};
  for (Line line; stack_text_line(text, &line);) read_line(&reader, line.text);
  drop_entry(&reader);
  return maps_finish(&reader.maps);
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
