#include "formats/perfetto/interning.h"

enum { INTERNED_ID = 1, STRING_VALUE, STRING_FIELDS };
enum {
  MAPPING_BUILD_ID = 2,
  MAPPING_START = 4,
  MAPPING_END,
  MAPPING_LOAD_BIAS,
  MAPPING_PATH,
  MAPPING_EXACT_OFFSET,
  MAPPING_FIELDS
};
enum { FRAME_NAME = 2, FRAME_MAPPING, FRAME_PC, FRAME_SOURCE_PATH, FRAME_LINE, FRAME_FIELDS };
enum { CALLSTACK_FRAME = 2 };
enum { LINE_FUNCTION = 1, LINE_FILE, LINE_NUMBER, LINE_FIELDS };
enum { BREAKPAD_ID_BYTES = 33 }; // Chrome sends these as text

// The first message with an id stands. `kinds` has a bit for each table that it belongs to.
static bool add_message(Task *task, Interning *interning, unsigned kinds, Text message) {
  uint64_t id = 0;
  Text rest = message;
  // The rest is looked at only if a sample uses it.
  for (ProtoField field; !id && proto_next(task, &rest, &field);)
    if (proto_number(&field) == INTERNED_ID) id = field.value;
  if (!task_ok(task)) return false;
  for (; kinds; kinds &= kinds - 1) {
    InternedKind kind = (InternedKind)__builtin_ctz(kinds);
    uint32_t fresh = (uint32_t)interning->messages.count;
    if (int_map_intern(task, &interning->rows[kind], id, fresh) != fresh) continue;
    InternedMessage kept = {(uint32_t)interning->bytes.size, (uint32_t)message.size, NONE, false};
    if (!VECTOR_PUSH(task, &interning->messages, kept)) return false;
  }
  interning->bytes.task = task;
  buffer_append(&interning->bytes, message);
  return task_ok(task);
}

bool interning_add_data(Task *task, Interning *interning, Text message) {
  static const uint32_t TAGS[INTERNED_KINDS] = {[INTERNED_FUNCTION_NAME] = BYTES_TAG(5),
                                                [INTERNED_FRAME] = BYTES_TAG(6),
                                                [INTERNED_CALLSTACK] = BYTES_TAG(7),
                                                [INTERNED_BUILD_ID] = BYTES_TAG(16),
                                                [INTERNED_PATH] = BYTES_TAG(17),
                                                [INTERNED_SOURCE_PATH] = BYTES_TAG(18),
                                                [INTERNED_MAPPING] = BYTES_TAG(19),
                                                [INTERNED_TASK_CONTEXT] = BYTES_TAG(48),
                                                [INTERNED_EXECUTION_CONTEXT] = BYTES_TAG(49),
                                                [INTERNED_COUNTER] = BYTES_TAG(50),
                                                [INTERNED_ASYNC_CONTEXT] = BYTES_TAG(51)};
  for (ProtoField field; proto_next(task, &message, &field);)
    for (InternedKind kind = 0; kind < INTERNED_KINDS; kind++)
      if (field.tag == TAGS[kind]) add_message(task, interning, 1U << kind, field.bytes);
  return task_ok(task);
}

bool interning_add_profile_field(Task *task, Interning *interning, const ProtoField *field) {
  enum { STRINGS = 1, FRAMES, CALLSTACKS, MAPPINGS };
  static const unsigned KINDS[] = {[STRINGS] = 1U << INTERNED_BUILD_ID | 1U << INTERNED_PATH |
                                               1U << INTERNED_FUNCTION_NAME,
                                   [FRAMES] = 1U << INTERNED_FRAME,
                                   [CALLSTACKS] = 1U << INTERNED_CALLSTACK,
                                   [MAPPINGS] = 1U << INTERNED_MAPPING};
  uint32_t number = proto_number(field);
  return number >= COUNT_OF(KINDS) || field->tag != BYTES_TAG(number) ||
         add_message(task, interning, KINDS[number], field->bytes);
}

static Text message_bytes(const Interning *interning, const InternedMessage *message) {
  return (Text){buffer_text(&interning->bytes).data + message->start, message->size};
}

Text interning_message(const Interning *interning, InternedKind kind, uint64_t id) {
  uint32_t row = int_map_get(&interning->rows[kind], id);
  return row == NONE ? (Text){0} : message_bytes(interning, &interning->messages.items[row]);
}

// Each gives a row of the profile, or NONE.
typedef uint32_t (*Resolver)(Builder *builder, Interning *interning, Text message);

static inline uint32_t resolve(Builder *builder, Interning *interning, InternedKind kind,
                               uint64_t id, Resolver resolver) {
  uint32_t known = id_cache_get(&interning->resolved[kind], id);
  if (known != NONE) return known;
  uint32_t row = int_map_get(&interning->rows[kind], id);
  if (row == NONE) return NONE;
  InternedMessage *message = &interning->messages.items[row];
  if (message->resolved == NONE && !message->is_broken) {
    message->resolved = resolver(builder, interning, message_bytes(interning, message));
    message->is_broken = message->resolved == NONE;
  }
  id_cache_put(builder->task, &interning->resolved[kind], interning->rows[kind].count, id,
               message->resolved);
  return message->resolved;
}

static Text string_value(Task *task, Text message) {
  ProtoField fields[STRING_FIELDS];
  proto_read_fields(task, message, fields, STRING_FIELDS);
  return fields[STRING_VALUE].bytes;
}

static uint32_t resolve_string(Builder *builder, Interning *interning, Text message) {
  (void)interning;
  return known_string(builder, string_value(builder->task, message));
}

static uint32_t resolve_build_id(Builder *builder, Interning *interning, Text message) {
  (void)interning;
  return build_id_string(builder, string_value(builder->task, message));
}

// A string that may be left out, with an id of 0. NONE if it was never sent.
static uint32_t optional_string(Builder *builder, Interning *interning, InternedKind kind,
                                uint64_t id) {
  if (!id) return NO_STRING;
  return resolve(builder, interning, kind, id,
                 kind == INTERNED_BUILD_ID ? resolve_build_id : resolve_string);
}

// A path comes as its components, or whole as one.
static StringId join_path(Builder *builder, Interning *interning, Text mapping) {
  enum { MOST_PATH_BYTES = 64 << 10 };
  Buffer path = {.task = builder->task};
  ProtoNumbers components = {.message = mapping, .number = MAPPING_PATH};
  for (uint64_t id; proto_numbers_next(builder->task, &components, &id);) {
    uint32_t component = resolve(builder, interning, INTERNED_PATH, id, resolve_string);
    if (component == NONE) break;
    buffer_append_char(&path, '/');
    buffer_append(&path, profile_text(builder->profile, component));
    if (path.size > MOST_PATH_BYTES)
      task_fail(builder->task, "a library's path is longer than %d bytes", MOST_PATH_BYTES);
  }
  Text text = buffer_text(&path);
  StringId name = known_string(builder, text_from(text, text_starts_with(text, TEXT("//"))));
  buffer_free(&path);
  return name;
}

static uint32_t resolve_mapping(Builder *builder, Interning *interning, Text message) {
  ProtoField fields[MAPPING_FIELDS];
  if (!proto_read_fields(builder->task, message, fields, MAPPING_FIELDS)) return NONE;
  Mapping mapping = {.name = join_path(builder, interning, message),
                     .start = fields[MAPPING_START].value,
                     .end = fields[MAPPING_END].value,
                     .file_offset = fields[MAPPING_EXACT_OFFSET].value,
                     .load_bias = fields[MAPPING_LOAD_BIAS].value};
  mapping.build_id =
      optional_string(builder, interning, INTERNED_BUILD_ID, fields[MAPPING_BUILD_ID].value);
  return mapping.build_id == NONE ? NONE : builder_mapping(builder, mapping);
}

static int64_t line_of(uint64_t number) {
  return number && number <= UINT32_MAX ? (int64_t)number : NO_NUMBER;
}

static uint32_t resolve_frame(Builder *builder, Interning *interning, Text message) {
  ProtoField fields[FRAME_FIELDS];
  if (!proto_read_fields(builder->task, message, fields, FRAME_FIELDS)) return NONE;
  Symbol symbol = {.line = line_of(fields[FRAME_LINE].value)};
  symbol.name =
      optional_string(builder, interning, INTERNED_FUNCTION_NAME, fields[FRAME_NAME].value);
  symbol.source_file =
      optional_string(builder, interning, INTERNED_SOURCE_PATH, fields[FRAME_SOURCE_PATH].value);
  uint64_t id = fields[FRAME_MAPPING].value;
  uint32_t mapping = resolve(builder, interning, INTERNED_MAPPING, id, resolve_mapping);
  if (symbol.name == NONE || symbol.source_file == NONE || (id && mapping == NONE)) return NONE;
  return mapping == NONE ? frame_with_source(builder, symbol, 0, 0)
                         : frame_with_source(builder, symbol, mapping, fields[FRAME_PC].value);
}

static uint32_t resolve_callstack(Builder *builder, Interning *interning, Text message) {
  Task *task = builder->task;
  uint32_t callsite = NONE;
  for (ProtoField field; proto_next(task, &message, &field);) {
    bool is_packed = field.tag == BYTES_TAG(CALLSTACK_FRAME);
    bool has_id = is_packed ? proto_next_number(task, &field.bytes, &field.value)
                            : field.tag == VARINT_TAG(CALLSTACK_FRAME);
    for (; has_id; has_id = is_packed && proto_next_number(task, &field.bytes, &field.value)) {
      uint32_t frame = resolve(builder, interning, INTERNED_FRAME, field.value, resolve_frame);
      if (frame == NONE) return NONE;
      callsite = builder_callsite(builder, callsite, frame);
    }
  }
  return task_ok(builder->task) ? callsite : NONE;
}

uint32_t interning_callsite(Builder *builder, Interning *interning, uint64_t id) {
  return resolve(builder, interning, INTERNED_CALLSTACK, id, resolve_callstack);
}

void interning_free(Interning *interning) {
  buffer_free(&interning->bytes);
  VECTOR_FREE(&interning->messages);
  for (InternedKind kind = 0; kind < INTERNED_KINDS; kind++) {
    int_map_free(&interning->rows[kind]);
    VECTOR_FREE(&interning->resolved[kind]);
  }
}

uint32_t frame_with_source(Builder *builder, Symbol symbol, uint32_t mapping, uint64_t address) {
  bool has_source = symbol.source_file || symbol.line != NO_NUMBER;
  return builder_frame(builder, symbol.name, mapping, address, &symbol, has_source);
}

Symbol symbol_parse(Builder *builder, Text message) {
  ProtoField fields[LINE_FIELDS];
  proto_read_fields(builder->task, message, fields, LINE_FIELDS);
  Symbol symbol = {.name = known_string(builder, fields[LINE_FUNCTION].bytes),
                   .line = line_of(fields[LINE_NUMBER].value)};
  symbol.source_file = known_string(builder, fields[LINE_FILE].bytes);
  return symbol;
}

StringId build_id_string(Builder *builder, Text raw) {
  Buffer hex = {.task = builder->task};
  if (raw.size != BREAKPAD_ID_BYTES) buffer_append_hex(&hex, raw);
  for (size_t i = 0; raw.size == BREAKPAD_ID_BYTES && i < raw.size; i++) {
    char digit = raw.data[i];
    buffer_append_char(&hex, (char)(digit >= 'A' && digit <= 'F' ? digit - 'A' + 'a' : digit));
  }
  StringId id = known_string(builder, buffer_text(&hex));
  buffer_free(&hex);
  return id;
}
