#include "formats/jfr/chunk.h"

#include <inttypes.h>

#include "base/bounds.h"

static uint64_t take_big_endian(Fields *fields, size_t size) {
  return __builtin_bswap64(fields_number(fields, size)) >> (64 - 8 * size);
}

JfrHeader jfr_header(Text start) {
  Fields fields = {.rest = start};
  JfrHeader header = {0};
  fields_bytes(&fields, JFR_SIGNATURE.size);
  header.major = (unsigned)take_big_endian(&fields, 2);
  header.minor = (unsigned)take_big_endian(&fields, 2);
  header.size = take_big_endian(&fields, 8);
  header.constants_at = take_big_endian(&fields, 8);
  header.metadata_at = take_big_endian(&fields, 8);
  header.start_ns = (int64_t)take_big_endian(&fields, 8);
  header.duration_ns = (int64_t)take_big_endian(&fields, 8);
  header.start_ticks = (int64_t)take_big_endian(&fields, 8);
  header.ticks_per_second = (int64_t)take_big_endian(&fields, 8);
  header.is_open = take_big_endian(&fields, 1) != 0;
  return header;
}

// The body of a metadata or constants event, from after its time and duration.
static Fields event_at(const JfrChunk *chunk, uint64_t at, uint64_t type) {
  Fields body = {TEXT(""), true};
  if (at < JFR_HEADER_BYTES || at >= chunk->bytes.size) return body;
  Text events = text_from(chunk->bytes, (size_t)at);
  if (jfr_next_event(&events, &body) != type || jfr_overran(body, events))
    return (Fields){TEXT(""), true};
  body.rest.size -= events.size;
  jfr_number(&body);
  jfr_number(&body);
  return body;
}

static void free_pools(JfrChunk *chunk) {
  for (size_t i = 0; chunk->pools && i < chunk->types.types.count; i++)
    int_map_free(&chunk->pools[i]);
  memory_free(chunk->pools);
  chunk->pools = NULL;
  chunk->constants.count = 0;
}

static bool load_types(JfrChunk *chunk) {
  Fields body = event_at(chunk, chunk->header.metadata_at, JFR_METADATA_EVENT);
  jfr_number(&body); // its serial number
  if (body.overran || !body.rest.size) return task_fail(chunk->task, "it is not there");
  if (text_equals(body.rest, buffer_text(&chunk->metadata))) return true;
  chunk->metadata.task = chunk->task; // it may be another each time
  chunk->metadata.size = 0;
  buffer_append(&chunk->metadata, body.rest);
  jfr_types_free(&chunk->types);
  if (!jfr_types_read(chunk->task, &chunk->types, body.rest)) return false;
  chunk->string_type = jfr_type_named(&chunk->types, "java.lang.String");
  return true;
}

static uint32_t add_constant(JfrChunk *chunk, uint32_t type, const char *start) {
  JfrConstant constant = {
      .type = type, .offset = (uint32_t)(start - chunk->bytes.data), .callsite = NONE};
  return VECTOR_PUSH(chunk->task, &chunk->constants, constant)
             ? (uint32_t)chunk->constants.count - 1
             : NONE;
}

static bool index_pool(JfrChunk *chunk, Fields *body) {
  uint64_t type_id = jfr_number(body), count = jfr_number(body);
  uint32_t type = int_map_get(&chunk->types.by_id, type_id);
  if (body->overran) return false;
  if (type == NONE) return task_fail(chunk->task, "the type %" PRIu64 " is undeclared", type_id);
  JfrField whole = {.type = type, .encoding = (uint8_t)chunk->types.types.items[type].encoding};
  for (; count; count--) {
    uint64_t id = jfr_number(body);
    Text start = body->rest;
    jfr_skip(&chunk->types, whole, body);
    uint32_t constant = body->overran ? NONE : add_constant(chunk, type, start.data);
    if (constant == NONE || !int_map_set(chunk->task, &chunk->pools[type], id, constant) ||
        !task_tick(chunk->task, 1 + (start.size - body->rest.size) / 16))
      return false;
  }
  return true;
}

// Events of constants are chained from the last to the first. Of two with one id the JDK takes the
// earlier, and so do we.
static bool index_constants(JfrChunk *chunk) {
  size_t unvisited = chunk->bytes.size; // so that a chain in a circle ends
  for (uint64_t at = chunk->header.constants_at, step = 1; step; at += step) {
    Fields body = event_at(chunk, at, JFR_CONSTANTS_EVENT);
    bool is_too_much = __builtin_sub_overflow(unvisited, body.rest.size, &unvisited);
    step = jfr_number(&body);
    fields_bytes(&body, 1); // why it was written
    for (uint64_t pools = jfr_number(&body); pools && index_pool(chunk, &body);) pools--;
    if (is_too_much || body.overran || body.rest.size) task_fail(chunk->task, "they are damaged");
    if (!task_tick(chunk->task, 1))
      return task_locate(chunk->task, "offset %" PRIu64 ": the constants", chunk->offset + at);
  }
  return true;
}

bool jfr_chunk_load(JfrChunk *chunk) {
  JfrHeader header = chunk->header;
  free_pools(chunk);
  chunk->ns_per_tick = 1e9 / (double)header.ticks_per_second;
  if (!load_types(chunk))
    return task_locate(chunk->task, "offset %" PRIu64 ": the metadata",
                       chunk->offset + header.metadata_at);
  chunk->pools = NEW(chunk->task, IntMap, chunk->types.types.count);
  return chunk->pools && (!header.constants_at || index_constants(chunk));
}

void jfr_chunk_free(JfrChunk *chunk) {
  free_pools(chunk);
  VECTOR_FREE(&chunk->constants);
  jfr_types_free(&chunk->types);
  buffer_free(&chunk->metadata);
}

uint32_t jfr_constant_in_place(JfrChunk *chunk, JfrField field, const char *start) {
  return field.encoding >= JFR_STRING ? add_constant(chunk, field.type, start) : NONE;
}

static Fields bytes_of(const JfrChunk *chunk, uint32_t constant) {
  return (Fields){.rest = text_from(chunk->bytes, chunk->constants.items[constant].offset)};
}

Fields jfr_read_constant(const JfrChunk *chunk, uint32_t constant, JfrRole last,
                         JfrRecord *record) {
  return jfr_read_any_record(&chunk->types, chunk->constants.items[constant].type, last,
                             bytes_of(chunk, constant).rest, record);
}

bool jfr_count_work(JfrChunk *chunk, size_t size) {
  uint64_t file_size = chunk->offset + chunk->bytes.size;
  chunk->bytes_read += size;
  if (chunk->bytes_read <= LIMIT_EXPANSION_BYTES + LIMIT_NAME_REPEATS * file_size)
    return task_tick(chunk->task, size / 16);
  return task_fail(chunk->task,
                   "names, spelled out at each use, pass the limit of 1 GiB plus %d times the file",
                   LIMIT_NAME_REPEATS);
}

void jfr_append_text(JfrChunk *chunk, uint32_t constant, Buffer *out) {
  enum { MOST_STEPS = 4 }; // a symbol, its string, and the pooled string that this stands for
  for (int step = 0; step < MOST_STEPS && constant != NONE; step++) {
    const JfrType *type = &chunk->types.types.items[chunk->constants.items[constant].type];
    Fields bytes = bytes_of(chunk, constant);
    JfrField field = {.encoding = (uint8_t)type->encoding};
    if (type->encoding == JFR_STRUCT && type->field_count)
      field = chunk->types.fields.items[type->first_field];
    if (field.is_array) return;
    if (field.encoding == JFR_REFERENCE) {
      constant = int_map_get(&chunk->pools[field.type], jfr_number(&bytes));
      continue;
    }
    if (field.encoding != JFR_STRING || !task_ok(chunk->task)) return;
    JfrString string = jfr_string(&bytes);
    if (jfr_count_work(chunk, string.encoded.size)) jfr_append_string(out, string);
    if (string.form != JFR_STRING_POOLED) return;
    constant = int_map_get(&chunk->pools[chunk->string_type], string.id);
  }
}
