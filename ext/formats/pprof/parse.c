#include "formats/pprof/parse.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "formats/id_cache.h"

// One frame of the last sample's stack.
typedef struct {
  uint32_t node;
  uint32_t bytes; // of the encoded ids from this frame to the root
} Level;

typedef struct {
  Task *task;
  Builder *builder;
  RawProfile *raw;
  uint64_t offset; // of the field at hand
  Buffer stack, last_stack, labels;
  VECTOR(Level) levels; // root first
  IdCache location_rows;
  IntMap other_locations; // those whose ids were too high for that
  IntMap sample_rows;     // by node and labels, if the builder adds samples up
} Parser;

// Whether the message has fields of a number below `limit`, all of them varints except
// those in the mask. One that is cut off is judged by what there is.
static bool message_fits(Text message, bool is_whole, uint32_t limit, unsigned bytes_mask) {
  ProtoField field;
  ProtoStatus status;
  bool has_fields = false;
  while ((status = proto_take_field(&message, &field)) == PROTO_FIELD) {
    uint32_t number = proto_number(&field);
    if (number >= limit) continue;
    if (field.tag != VARINT_TAG(number) &&
        !(field.tag == BYTES_TAG(number) && bytes_mask >> number & 1))
      return false;
    has_fields = true;
  }
  return is_whole ? has_fields && status == PROTO_END : status != PROTO_DAMAGED;
}

// 1 for a field that no text would have, 0 for one that proves nothing, -1 for one that no pprof
// file has.
static int field_evidence(const ProtoField *field, bool is_whole, bool *saw_string) {
  Text bytes = field->bytes;
  bool has_id = bytes.size && memchr(bytes.data, VARINT_TAG(1), bytes.size);
  bool fits = false;
  switch (field->tag) {
  case BYTES_TAG(PROFILE_SAMPLE_TYPE):
  case BYTES_TAG(PROFILE_PERIOD_TYPE):
    if (!bytes.size) return 0;
    fits = message_fits(bytes, is_whole, VALUE_TYPE_FIELDS, 0);
    break;
  case BYTES_TAG(PROFILE_SAMPLE): fits = message_fits(bytes, is_whole, SAMPLE_FIELDS, ~0U); break;
  case BYTES_TAG(PROFILE_MAPPING):
    fits = has_id && message_fits(bytes, is_whole, MAPPING_FIELDS, 0);
    break;
  case BYTES_TAG(PROFILE_LOCATION):
    fits = has_id && message_fits(bytes, is_whole, LOCATION_FIELDS, 1U << LOCATION_LINE);
    break;
  case BYTES_TAG(PROFILE_FUNCTION):
    fits = has_id && message_fits(bytes, is_whole, FUNCTION_FIELDS, 0);
    break;
  case BYTES_TAG(PROFILE_STRING):
    if (*saw_string) return 0;
    fits = *saw_string = field->value == 0;
    break;
  case BYTES_TAG(PROFILE_COMMENT): return 0;
  default: {
    uint32_t number = proto_number(field);
    bool is_scalar = number >= PROFILE_DROP_FRAMES && field->tag == VARINT_TAG(number);
    return is_scalar || (number >= PROFILE_FIELDS && is_whole) ? 0 : -1;
  }
  }
  return fits ? is_whole : -1;
}

// Two telling fields are enough: damage further on deserves the reader's error.
Probe pprof_probe(Text start, bool is_all) {
  bool saw_string = false;
  for (int evidence = 0; evidence < 2;) {
    ProtoField field;
    ProtoStatus status = proto_take_field(&start, &field);
    if (status == PROTO_DAMAGED) return PROBE_NO;
    if (is_all && status != PROTO_FIELD) return evidence > saw_string ? PROBE_YES : PROBE_NO;
    int found = field.bytes.size || status == PROTO_FIELD
                    ? field_evidence(&field, status == PROTO_FIELD, &saw_string)
                    : 0;
    if (found < 0) return PROBE_NO;
    if (status != PROTO_FIELD) return PROBE_NEED_MORE;
    evidence += found;
  }
  return PROBE_YES;
}

static uint32_t uncached_location_row(Parser *parser, uint64_t id) {
  RawProfile *raw = parser->raw;
  uint32_t row = int_map_get(&parser->other_locations, id), fresh = (uint32_t)raw->locations.count;
  if (row != NONE) {
    id_cache_put(parser->task, &parser->location_rows, fresh, id, row);
    return row;
  }
  id_cache_put(parser->task, &parser->location_rows, fresh, id, fresh);
  if (id_cache_get(&parser->location_rows, id) == NONE)
    int_map_set(parser->task, &parser->other_locations, id, fresh);
  RawLocation location = {.id = id, .offset = parser->offset};
  return task_ok(parser->task) && VECTOR_PUSH(parser->task, &raw->locations, location) ? fresh
                                                                                       : NONE;
}

static inline uint32_t location_row(Parser *parser, uint64_t id) {
  uint32_t row = id_cache_get(&parser->location_rows, id);
  return row != NONE ? row : uncached_location_row(parser, id);
}

static size_t common_suffix(Text a, Text b) {
  size_t most = a.size < b.size ? a.size : b.size, size = 0;
  while (size + 8 <= most && !memcmp(a.data + a.size - size - 8, b.data + b.size - size - 8, 8))
    size += 8;
  while (size < most && a.data[a.size - size - 1] == b.data[b.size - size - 1]) size++;
  return size;
}

static bool byte_ends_varint(char byte) { return !(byte & 0x80); }

// Keeps the levels that the last sample shares with this one, and returns this one's other bytes.
static Text keep_shared_levels(Parser *parser) {
  Text stack = buffer_text(&parser->stack);
  size_t shared = common_suffix(stack, buffer_text(&parser->last_stack));
  // The first byte in common may be the tail of a longer id.
  if (shared && shared < stack.size && !byte_ends_varint(stack.data[stack.size - shared - 1]))
    shared--;
  size_t depth = parser->levels.count;
  while (depth && parser->levels.items[depth - 1].bytes > shared) depth--;
  parser->levels.count = depth;
  return text_head(stack, stack.size - (depth ? parser->levels.items[depth - 1].bytes : 0));
}

// The node of the encoded ids in parser->stack, which lists the leaf first.
static uint32_t intern_stack(Parser *parser) {
  Task *task = parser->task;
  RawProfile *raw = parser->raw;
  if (!parser->stack.size) return trie_child(task, &raw->stacks, NONE, NO_STACK_LOCATION);
  Text rest = keep_shared_levels(parser);
  uint32_t node = parser->levels.count ? parser->levels.items[parser->levels.count - 1].node : NONE;
  if (!task_tick(task, rest.size)) return NONE;
  while (rest.size) {
    size_t start = rest.size - 1;
    while (start && !byte_ends_varint(rest.data[start - 1])) start--;
    Text encoded = text_from(rest, start);
    rest.size = start;
    uint64_t id = 0;
    if (!proto_take_varint(&encoded, &id)) task_fail(task, "a location id is malformed");
    if (parser->levels.count == LIMIT_STACK_DEPTH)
      task_fail(task, "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
    uint32_t row = location_row(parser, id);
    if (!task_ok(task)) return NONE;
    node = trie_child(task, &raw->stacks, node, row);
    Level level = {node, (uint32_t)(parser->stack.size - start)};
    if (node == NONE || !VECTOR_PUSH(task, &parser->levels, level)) return NONE;
  }
  Buffer spare = parser->last_stack;
  parser->last_stack = parser->stack;
  parser->stack = spare;
  return node;
}

static StringId intern_labels(Parser *parser) {
  RawProfile *raw = parser->raw;
  if (!parser->labels.size) return NO_STRING;
  StringId id = pool_intern(parser->task, &raw->label_sets, buffer_text(&parser->labels));
  bool is_known = id <= raw->label_offsets.count;
  return is_known || VECTOR_PUSH(parser->task, &raw->label_offsets, (int64_t)parser->offset)
             ? id
             : NO_STRING;
}

// Takes the sample whose values end raw->values.
static bool add_sample(Parser *parser, RawSample sample) {
  Task *task = parser->task;
  RawProfile *raw = parser->raw;
  uint32_t fresh = (uint32_t)raw->samples.count, row = fresh;
  if (parser->builder->reduction)
    row = int_map_intern(task, &parser->sample_rows, int_map_pair(sample.node, sample.labels), row);
  if (!task_ok(task)) return false;
  if (row == fresh) return VECTOR_PUSH(task, &raw->samples, sample);
  raw->values.count -= raw->width;
  for (size_t i = 0; i < raw->width; i++)
    task_add(task, &raw->values.items[row * raw->width + i],
             raw->values.items[raw->values.count + i]);
  return task_ok(task);
}

static bool parse_sample(Parser *parser, Text message) {
  Task *task = parser->task;
  RawProfile *raw = parser->raw;
  size_t first_value = raw->values.count;
  parser->stack.size = parser->labels.size = 0;
  for (ProtoField field; proto_next(task, &message, &field);) {
    if (field.tag == BYTES_TAG(SAMPLE_LOCATION_ID) || field.tag == VARINT_TAG(SAMPLE_LOCATION_ID)) {
      if (field.bytes.size && !byte_ends_varint(field.bytes.data[field.bytes.size - 1]))
        return task_fail(task, "a location id is malformed");
      if (!raw->known_callsites) buffer_append(&parser->stack, field.bytes);
    } else if (field.tag == BYTES_TAG(SAMPLE_VALUE) || field.tag == VARINT_TAG(SAMPLE_VALUE)) {
      for (uint64_t value; proto_next_number(task, &field.bytes, &value);) {
        if (raw->values.count - first_value == LIMIT_METRICS)
          return task_fail(task, "more metrics than the limit of %d", LIMIT_METRICS);
        if (!VECTOR_PUSH(task, &raw->values, (int64_t)value)) return false;
      }
    } else if (field.tag == BYTES_TAG(SAMPLE_LABEL)) {
      proto_put_bytes(&parser->labels, SAMPLE_LABEL, field.bytes);
    } else if (proto_number(&field) < SAMPLE_FIELDS) {
      return task_fail(task, "a field of a sample has the wrong type");
    }
  }
  size_t width = raw->values.count - first_value;
  if (!raw->samples.count) {
    raw->width = width;
    raw->first_sample_offset = parser->offset;
  }
  if (!task_ok(task) || width != raw->width)
    return task_fail(task, "a sample has %zu values, and the first has %zu", width, raw->width);
  uint32_t node =
      raw->known_callsites ? raw->known_callsites->items[raw->samples.count] : intern_stack(parser);
  return add_sample(parser, (RawSample){node, intern_labels(parser)});
}

static bool parse_location(Parser *parser, Text message) {
  Task *task = parser->task;
  RawProfile *raw = parser->raw;
  RawLocation location = {
      .offset = parser->offset, .first_line = (uint32_t)raw->lines.count, .is_defined = true};
  for (ProtoField field; proto_next(task, &message, &field);) {
    if (field.tag == VARINT_TAG(LOCATION_ID)) location.id = field.value;
    if (field.tag == VARINT_TAG(LOCATION_MAPPING_ID)) location.mapping_id = field.value;
    if (field.tag == VARINT_TAG(LOCATION_ADDRESS)) location.address = field.value;
    if (field.tag != BYTES_TAG(LOCATION_LINE)) continue;
    RawLine line;
    if (!proto_read_numbers(task, field.bytes, line.fields, LINE_FIELDS) ||
        !VECTOR_PUSH(task, &raw->lines, line))
      return false;
    location.line_count++;
  }
  uint32_t row = location_row(parser, location.id);
  if (!task_ok(task)) return false;
  if (raw->locations.items[row].is_defined)
    return task_fail(task, "location %" PRIu64 " is defined twice", location.id);
  raw->locations.items[row] = location;
  return true;
}

static bool define(Task *task, IntMap *rows, const char *kind, uint64_t id) {
  uint32_t fresh = (uint32_t)rows->count;
  return int_map_intern(task, rows, id, fresh) == fresh ||
         task_fail(task, "%s %" PRIu64 " is defined twice", kind, id);
}

static bool parse_string(Parser *parser, Text text) {
  Indices *strings = &parser->raw->strings;
  if (!strings->count && text.size) return task_fail(parser->task, "the first string is not empty");
  StringId id = strings->count ? builder_string(parser->builder, text) : NO_STRING;
  return VECTOR_PUSH(parser->task, strings, id);
}

static bool parse_field(Parser *parser, ProtoField field) {
  Task *task = parser->task;
  RawProfile *raw = parser->raw;
  uint32_t number = proto_number(&field);
  if (raw->known_callsites && (number == PROFILE_LOCATION || number == PROFILE_FUNCTION))
    return true;
  switch (field.tag) {
  case BYTES_TAG(PROFILE_SAMPLE): return parse_sample(parser, field.bytes);
  case BYTES_TAG(PROFILE_LOCATION): return parse_location(parser, field.bytes);
  case BYTES_TAG(PROFILE_STRING): return parse_string(parser, field.bytes);
  case BYTES_TAG(PROFILE_SAMPLE_TYPE): {
    RawValueType type = {.offset = parser->offset};
    if (raw->sample_types.count == LIMIT_METRICS)
      return task_fail(task, "more metrics than the limit of %d", LIMIT_METRICS);
    return proto_read_numbers(task, field.bytes, type.fields, VALUE_TYPE_FIELDS) &&
           VECTOR_PUSH(task, &raw->sample_types, type);
  }
  case BYTES_TAG(PROFILE_PERIOD_TYPE):
    return proto_read_numbers(task, field.bytes, raw->period_type.fields, VALUE_TYPE_FIELDS);
  case BYTES_TAG(PROFILE_MAPPING): {
    RawMapping mapping = {.offset = parser->offset};
    return proto_read_numbers(task, field.bytes, mapping.fields, MAPPING_FIELDS) &&
           define(task, &raw->mapping_rows, "mapping", mapping.fields[MAPPING_ID]) &&
           VECTOR_PUSH(task, &raw->mappings, mapping);
  }
  case BYTES_TAG(PROFILE_FUNCTION): {
    RawFunction function = {.offset = parser->offset};
    return proto_read_numbers(task, field.bytes, function.fields, FUNCTION_FIELDS) &&
           define(task, &raw->function_rows, "function", function.fields[FUNCTION_ID]) &&
           VECTOR_PUSH(task, &raw->functions, function);
  }
  case BYTES_TAG(PROFILE_COMMENT):
  case VARINT_TAG(PROFILE_COMMENT):
    for (uint64_t index; proto_next_number(task, &field.bytes, &index);)
      if (!VECTOR_PUSH(task, &raw->comments, (int64_t)index)) return false;
    return task_ok(task);
  default:
    if (number >= PROFILE_FIELDS) return true;
    raw->numbers[number] = field.value;
    return (number >= PROFILE_DROP_FRAMES && field.tag == VARINT_TAG(number)) ||
           task_fail(task, "field %" PRIu32 " has the wrong type", number);
  }
}

bool raw_profile_parse(Input *input, Builder *builder, RawProfile *raw) {
  Task *task = builder->task;
  Parser parser = {.task = task, .builder = builder, .raw = raw};
  parser.stack = parser.last_stack = parser.labels = (Buffer){.task = task};
  // A guess that spares copying the tree as it grows. What goes unused is never touched.
  uint64_t likely_nodes = raw->known_callsites ? 0 : input->size / 8;
  trie_reserve(task, &raw->stacks, likely_nodes < 1 << 22 ? (size_t)likely_nodes : 1 << 22);
  bool going =
      task_ok(task) && VECTOR_PUSH(task, &raw->locations, (RawLocation){.is_defined = true});
  while (going) {
    ProtoField field;
    parser.offset = input->offset;
    ProtoStatus status = proto_stream_next(input, &field);
    if (status == PROTO_CUT_OFF) task_fail(task, "the file is cut off");
    going = status == PROTO_FIELD && parse_field(&parser, field);
  }
  raw->end_offset = input->offset;
  buffer_free(&parser.stack);
  buffer_free(&parser.last_stack);
  buffer_free(&parser.labels);
  memory_free(parser.levels.items);
  memory_free(parser.location_rows.items);
  int_map_free(&parser.other_locations);
  int_map_free(&parser.sample_rows);
  trie_seal(&raw->stacks);
  return task_ok(task) || task_locate(task, "offset %" PRIu64, parser.offset);
}

void raw_profile_free(RawProfile *raw) {
  memory_free(raw->strings.items);
  memory_free(raw->sample_types.items);
  memory_free(raw->comments.items);
  memory_free(raw->mappings.items);
  memory_free(raw->functions.items);
  memory_free(raw->locations.items);
  memory_free(raw->lines.items);
  int_map_free(&raw->mapping_rows);
  int_map_free(&raw->function_rows);
  trie_free(&raw->stacks);
  memory_free(raw->samples.items);
  memory_free(raw->values.items);
  pool_free(&raw->label_sets);
  memory_free(raw->label_offsets.items);
}

StringId raw_profile_string(Task *task, const RawProfile *raw, uint64_t index) {
  if (index < raw->strings.count) return raw->strings.items[index];
  if (index) task_fail(task, "string %" PRIu64 " is missing, as in a file that is cut off", index);
  return NO_STRING;
}
