#include "formats/jfr/types.h"

#include <inttypes.h>

static const char *const ROLE_NAMES[JFR_ROLE_COUNT] = {
    [JFR_UNUSED] = "",
    [JFR_START_TIME] = "startTime",
    [JFR_DURATION] = "duration",
    [JFR_EVENT_THREAD] = "eventThread",
    [JFR_SAMPLED_THREAD] = "sampledThread",
    [JFR_STACK_TRACE] = "stackTrace",
    [JFR_STATE] = "state",
    [JFR_SAMPLES] = "samples",
    [JFR_LOST_SAMPLES] = "lostSamples",
    [JFR_OBJECT_CLASS] = "objectClass",
    [JFR_MONITOR_CLASS] = "monitorClass",
    [JFR_PARKED_CLASS] = "parkedClass",
    [JFR_ALLOCATION_SIZE] = "allocationSize",
    [JFR_TLAB_SIZE] = "tlabSize",
    [JFR_WEIGHT] = "weight",
    [JFR_SIZE] = "size",
    [JFR_TRUNCATED] = "truncated",
    [JFR_FRAMES] = "frames",
    [JFR_METHOD] = "method",
    [JFR_LINE_NUMBER] = "lineNumber",
    [JFR_TYPE] = "type",
    [JFR_NAME] = "name",
    [JFR_OS_NAME] = "osName",
    [JFR_OS_THREAD_ID] = "osThreadId",
    [JFR_JAVA_NAME] = "javaName",
    [JFR_VIRTUAL] = "virtual",
    [JFR_PID] = "pid",
    [JFR_JAVA_ARGUMENTS] = "javaArguments",
    [JFR_JVM_VERSION] = "jvmVersion",
};

const char *jfr_role_name(JfrRole role) { return ROLE_NAMES[role]; }

static JfrRole role_named(Text name) {
  for (JfrRole role = JFR_UNUSED; role < JFR_ROLE_COUNT; role++)
    if (text_equals(name, text_of(ROLE_NAMES[role]))) return role;
  return JFR_UNUSED;
}

static JfrEncoding encoding_of(Text type_name) {
  static const struct {
    const char *name;
    JfrEncoding encoding;
  } PRIMITIVES[] = {
      {"long", JFR_INTEGER}, {"int", JFR_INTEGER},   {"short", JFR_INTEGER},
      {"char", JFR_INTEGER}, {"byte", JFR_BYTE},     {"boolean", JFR_BYTE},
      {"float", JFR_FLOAT},  {"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING}};
  for (size_t i = 0; i < COUNT_OF(PRIMITIVES); i++)
    if (text_equals(type_name, text_of(PRIMITIVES[i].name))) return PRIMITIVES[i].encoding;
  return JFR_STRUCT;
}

// ---- The metadata: a table of strings, then a tree of elements that is much like XML.

typedef struct {
  Task *task;
  JfrTypes *types;
  Fields bytes;
  Indices strings;
  Numbers field_type_ids; // by field, as a type may be declared after its use
} Metadata;

// The attributes are NO_STRING where absent.
typedef struct {
  Text tag;
  StringId name, id, type_id, is_pooled, dimension;
  uint32_t child_count;
} Element;

static void read_strings(Metadata *metadata) {
  Task *task = metadata->task;
  Buffer text = {.task = task};
  for (uint64_t count = jfr_number(&metadata->bytes);
       count && !metadata->bytes.overran && task_tick(task, 1); count--) {
    text.size = 0;
    jfr_append_string(&text, jfr_string(&metadata->bytes));
    StringId id = pool_intern(task, &metadata->types->names, buffer_text(&text));
    if (!VECTOR_PUSH(task, &metadata->strings, id)) break;
  }
  buffer_free(&text);
}

static StringId take_string(Metadata *metadata) {
  uint64_t index = jfr_number(&metadata->bytes);
  if (index < metadata->strings.count) return metadata->strings.items[index];
  metadata->bytes = (Fields){TEXT(""), true};
  return NO_STRING;
}

static Text text_at(const Metadata *metadata, StringId id) {
  return pool_text(&metadata->types->names, id);
}

static Element take_element(Metadata *metadata) {
  Element element = {.tag = text_at(metadata, take_string(metadata))};
  for (uint64_t count = jfr_number(&metadata->bytes); count && !metadata->bytes.overran; count--) {
    Text key = text_at(metadata, take_string(metadata));
    StringId value = take_string(metadata);
    if (text_equals(key, TEXT("name"))) element.name = value;
    if (text_equals(key, TEXT("id"))) element.id = value;
    if (text_equals(key, TEXT("class"))) element.type_id = value;
    if (text_equals(key, TEXT("constantPool"))) element.is_pooled = value;
    if (text_equals(key, TEXT("dimension"))) element.dimension = value;
  }
  element.child_count = (uint32_t)jfr_number(&metadata->bytes);
  return element;
}

static bool parse_id(Metadata *metadata, const Element *element, StringId digits, int64_t *id) {
  enum { MOST_DIGITS = 20 };
  Text text = text_at(metadata, digits), name = text_at(metadata, element->name);
  return (text.size && text.size <= MOST_DIGITS && text_to_integer(text, id)) ||
         task_fail(metadata->task, "'%.*s' has no type id", TEXT_SHOWN(name));
}

static bool add_type(Metadata *metadata, const Element *element) {
  JfrTypes *types = metadata->types;
  int64_t id = 0;
  if (!parse_id(metadata, element, element->id, &id)) return false;
  JfrType type = {.id = (uint64_t)id,
                  .name = element->name,
                  .encoding = encoding_of(text_at(metadata, element->name)),
                  .first_field = (uint32_t)types->fields.count};
  return int_map_set(metadata->task, &types->by_id, type.id, (uint32_t)types->types.count) &&
         VECTOR_PUSH(metadata->task, &types->types, type);
}

static bool add_field(Metadata *metadata, const Element *element) {
  JfrTypes *types = metadata->types;
  bool is_pooled = text_equals(text_at(metadata, element->is_pooled), TEXT("true"));
  JfrField field = {.encoding = is_pooled ? JFR_REFERENCE : JFR_ABSENT,
                    .role = (uint8_t)role_named(text_at(metadata, element->name)),
                    .is_array = element->dimension &&
                                !text_equals(text_at(metadata, element->dimension), TEXT("0"))};
  int64_t id = 0;
  types->types.items[types->types.count - 1].field_count++;
  return parse_id(metadata, element, element->type_id, &id) &&
         VECTOR_PUSH(metadata->task, &metadata->field_type_ids, id) &&
         VECTOR_PUSH(metadata->task, &types->fields, field);
}

static void read_elements(Metadata *metadata) {
  enum { CLASS_DEPTH = 2, FIELD_DEPTH = 3 }; // under `root` and `metadata`
  Indices children_left = {0};               // of each open element
  bool is_in_class = false;
  do {
    size_t depth = children_left.count;
    Element element = take_element(metadata);
    if (metadata->bytes.overran) break;
    if (depth == CLASS_DEPTH)
      is_in_class = text_equals(element.tag, TEXT("class")) && add_type(metadata, &element);
    if (depth == FIELD_DEPTH && is_in_class && text_equals(element.tag, TEXT("field")))
      add_field(metadata, &element);
    if (depth) children_left.items[depth - 1]--;
    if (!VECTOR_PUSH(metadata->task, &children_left, element.child_count)) break;
    while (children_left.count && !children_left.items[children_left.count - 1])
      children_left.count--;
  } while (children_left.count && task_tick(metadata->task, 1));
  VECTOR_FREE(&children_left);
}

static bool link_fields(Metadata *metadata, JfrType *type) {
  JfrTypes *types = metadata->types;
  type->is_all_numbers = type->field_count;
  size_t end = (size_t)type->first_field + type->field_count;
  for (size_t i = type->first_field; i < end && i < metadata->field_type_ids.count; i++) {
    JfrField *field = &types->fields.items[i];
    int64_t id = metadata->field_type_ids.items[i];
    field->type = int_map_get(&types->by_id, (uint64_t)id);
    if (field->type == NONE)
      return task_fail(metadata->task, "a field of %.100s has the undeclared type %" PRId64,
                       pool_string(&types->names, type->name), id);
    if (!field->encoding) field->encoding = (uint8_t)types->types.items[field->type].encoding;
    if (field->is_array || field->encoding > JFR_REFERENCE) type->is_all_numbers = false;
    if (type->by_role[field->role].encoding) field->role = JFR_UNUSED; // the first of a name counts
    if (field->role) type->by_role[field->role] = *field;
  }
  return true;
}

bool jfr_types_read(Task *task, JfrTypes *types, Text bytes) {
  Metadata metadata = {.task = task, .types = types, .bytes = {.rest = bytes}};
  read_strings(&metadata);
  if (task_ok(task)) read_elements(&metadata);
  if (metadata.bytes.overran) task_fail(task, "it is damaged");
  for (size_t i = 0; i < types->types.count && task_tick(task, 1); i++)
    link_fields(&metadata, &types->types.items[i]);
  VECTOR_FREE(&metadata.strings);
  VECTOR_FREE(&metadata.field_type_ids);
  return task_ok(task);
}

uint32_t jfr_type_named(const JfrTypes *types, const char *name) {
  StringId id = pool_find(&types->names, text_of(name));
  for (uint32_t i = 0; id && i < types->types.count; i++)
    if (types->types.items[i].name == id) return i;
  return NONE;
}

void jfr_types_free(JfrTypes *types) {
  VECTOR_FREE(&types->types);
  VECTOR_FREE(&types->fields);
  int_map_free(&types->by_id);
  pool_free(&types->names);
  *types = (JfrTypes){0};
}

// ---- Values.

// The JDK's deepest is a struct in a struct in an event.
enum { MOST_NESTING = 16 };

// Fields to pass over, so many times.
typedef struct {
  const JfrField *first, *next, *end;
  uint64_t repeats;
} Nesting;

// Most of a file can be stacks, so this counts the last bytes of numbers eight bytes at a time.
static void skip_numbers(uint64_t count, Fields *bytes) {
  const uint64_t high_bits = 0x8080808080808080U;
  Fields rest = *bytes;
  size_t begun = 0; // bytes before `rest` of a number that ends in it
  while (count > 8 && rest.rest.size >= 8) {
    uint64_t ends = ~word_at(rest.rest, 0) & high_bits;
    // The end of a number of nine bytes is not marked.
    if (!ends || begun + (size_t)__builtin_ctzll(ends) / 8 >= 8) break;
    count -= (ends >> 7) * 0x0101010101010101U >> 56;
    begun = (size_t)__builtin_clzll(ends) / 8;
    rest.rest = text_from(rest.rest, 8);
  }
  rest.rest = (Text){rest.rest.data - begun, rest.rest.size + begun};
  for (; count && !rest.overran; count--) jfr_number(&rest);
  *bytes = rest;
}

static void skip_primitives(JfrEncoding encoding, uint64_t count, Fields *bytes) {
  switch (encoding) {
  case JFR_BYTE: fields_items(bytes, count, 1); break;
  case JFR_FLOAT: fields_items(bytes, count, 4); break;
  case JFR_DOUBLE: fields_items(bytes, count, 8); break;
  case JFR_STRING:
    for (; count && !bytes->overran; count--) jfr_string(bytes);
    break;
  default: skip_numbers(count, bytes);
  }
}

// Every step takes a byte or goes a level deeper, so the work is bounded by the bytes.
void jfr_skip(const JfrTypes *types, JfrField field, Fields *bytes) {
  Nesting outer[MOST_NESTING], level = {&field, &field, &field + 1, 1};
  size_t depth = 0;
  while (!bytes->overran) {
    if (level.next == level.end) {
      if (--level.repeats)
        level.next = level.first;
      else if (depth)
        level = outer[--depth];
      else
        return;
      continue;
    }
    JfrField next = *level.next++;
    uint64_t count = next.is_array ? jfr_number(bytes) : 1;
    if (!count) continue;
    const JfrType *type = &types->types.items[next.type];
    if (next.encoding != JFR_STRUCT) {
      skip_primitives(next.encoding, count, bytes);
    } else if (depth == MOST_NESTING || !type->field_count || count > bytes->rest.size) {
      *bytes = (Fields){TEXT(""), true};
    } else if (type->is_all_numbers) {
      skip_numbers(count * type->field_count, bytes);
    } else {
      const JfrField *first = &types->fields.items[type->first_field];
      outer[depth++] = level;
      level = (Nesting){first, first, first + type->field_count, count};
    }
  }
}

Fields jfr_read_any_record(const JfrTypes *types, uint32_t type, JfrRole last, Text bytes,
                           JfrRecord *record) {
  Fields rest = {.rest = bytes};
  record->type = &types->types.items[type];
  for (uint32_t i = 0; i < record->type->field_count; i++) {
    JfrField field = types->fields.items[record->type->first_field + i];
    if (last && field.role == last) break;
    if (!field.is_array && field.encoding <= JFR_REFERENCE) {
      record->values[field.role].number = jfr_number(&rest);
    } else if (!field.is_array && field.encoding == JFR_BYTE) {
      record->values[field.role].number = fields_number(&rest, 1);
    } else {
      record->values[field.role].start = rest.rest.data;
      jfr_skip(types, field, &rest);
    }
  }
  return rest;
}
