// What `bpftrace -f json` prints: a document for each message. A map is
//
//   {"type": "map", "data": {"@NAME": {"KEY,\n  FRAME\n  FRAME\n,KEY": VALUE}}}
//
// It is read as tokens, since the cursor of io/json.h keeps only the start of a long key.
#include "formats/stack_text/bpftrace_maps.h"
#include "io/json.h"

enum { IN_MESSAGE = 1, IN_DATA, IN_MAP };

typedef struct {
  Maps maps;
  uint32_t depth;
  bool at_type, has_maps; // of the message
  bool has_stack;         // of the open entry
  Buffer name;            // of the map
} Messages;

static void open_entry(Messages *reader, Text key) {
  Maps *maps = &reader->maps;
  maps_open_entry(maps, buffer_text(&reader->name));
  // Some versions, such as 0.23, escape a key twice.
  Text newline = text_contains(key, TEXT("\n")) ? TEXT("\n") : TEXT("\\n");
  Text line;
  reader->has_stack = text_contains(key, newline) || keys_have_empty_stack(key);
  for (bool is_first = true; take_until(&key, newline, &line); is_first = false) {
    text_take_prefix(&line, TEXT("\\t"));
    line = text_trim(line);
    if (is_first || text_starts_with(line, TEXT(",")))
      maps_add_keys(maps, line);
    else if (line.size)
      maps_add_frame(maps, line);
  }
  if (reader->has_stack) maps_add_keys(maps, key);
}

static void close_entry(Messages *reader, JsonType type, Text value, uint64_t offset) {
  int64_t count;
  if (!reader->has_stack)
    maps_pass_over(&reader->maps, NO_NUMBER, WITHOUT_STACK);
  else if (type != JSON_NUMBER || !is_count(value))
    maps_pass_over(&reader->maps, NO_NUMBER, WITHOUT_NUMBER);
  else if (text_to_integer(value, &count))
    maps_close_entry(&reader->maps, NO_NUMBER, count);
  else
    fail_at_offset(reader->maps.text->task, offset, "the count %.*s overflows 64 bits",
                   TEXT_SHOWN(value));
}

static void read_type(Messages *reader, Text type) {
  reader->has_maps = text_equals(type, TEXT("map")) || text_equals(type, TEXT("hist")) ||
                     text_equals(type, TEXT("stats"));
  if (text_equals(type, TEXT("lost_events")))
    builder_skipped(reader->maps.text->builder, NO_NUMBER, "bpftrace says that it lost events");
}

static void read_token(Messages *reader, JsonType type, Text text, uint64_t offset) {
  if (type == JSON_END) {
    if (!--reader->depth) reader->has_maps = false;
    return;
  }
  if (reader->depth == IN_MESSAGE) {
    if (reader->at_type) read_type(reader, text);
    reader->at_type = type == JSON_KEY && text_equals(text, TEXT("type"));
  } else if (reader->has_maps && reader->depth == IN_DATA && type == JSON_KEY) {
    text_take_prefix(&text, TEXT("@"));
    reader->name.size = 0;
    buffer_append(&reader->name, text);
  } else if (reader->has_maps && reader->depth == IN_DATA && type != JSON_OBJECT) {
    maps_open_entry(&reader->maps, buffer_text(&reader->name));
    maps_pass_over(&reader->maps, NO_NUMBER, WITHOUT_STACK);
    reader->has_maps = false;
  } else if (reader->has_maps && reader->depth == IN_MAP) {
    if (type == JSON_KEY)
      open_entry(reader, text);
    else
      close_entry(reader, type, text, offset);
  }
  reader->depth += type == JSON_OBJECT || type == JSON_ARRAY;
}

static bool bpftrace_json_read(StackText *text) {
  Messages reader = {.maps = maps_start(text), .name.task = text->task};
  JsonBatches *batches = json_batches_new(text->input);
  for (const JsonBatch *batch; batches && task_ok(text->task);) {
    batch = json_batches_next(batches);
    if (batch && !batch->tokens.count && batch->is_cut)
      fail_at_offset(text->task, batch->offset + batch->source.size, "the JSON is cut off");
    if (!batch || !batch->tokens.count) break;
    for (size_t i = 0; i < batch->tokens.count && task_tick(text->task, 1); i++) {
      const JsonToken *token = &batch->tokens.items[i];
      const Buffer *texts = token->is_decoded ? &batch->decoded : &batch->source;
      read_token(&reader, token->type,
                 text_head(text_from(buffer_text(texts), token->start), token->size),
                 batch->offset + token->end);
    }
  }
  json_batches_free(batches);
  buffer_free(&reader.name);
  if (!reader.maps.metric_names.entries.count && !text->builder->profile->skipped_count)
    task_fail(text->task, "bpftrace printed no map");
  return maps_finish(&reader.maps);
}

// Under -q it does not say that it has attached its probes.
static Probe bpftrace_json_probe(Text start, bool is_all) {
  (void)is_all;
  start = text_trim(start);
  bool is_message = text_take_prefix(&start, TEXT("{\"type\": \"")) &&
                    (text_starts_with(start, TEXT("attached_probes\", ")) ||
                     text_contains(start, TEXT("map\", \"data\": {\"@")));
  return is_message ? PROBE_YES : PROBE_NO;
}

const Dialect BPFTRACE_JSON_DIALECT = {bpftrace_json_probe, bpftrace_json_read};
