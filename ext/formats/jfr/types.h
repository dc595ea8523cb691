// The types that a chunk's metadata declares. Every layout comes from there: it differs between
// versions of the JDK, and agents add fields of their own.
#pragma once

#include "base/int_map.h"
#include "base/pool.h"
#include "formats/jfr/wire.h"

// The fields that we use, which are known by their names.
typedef enum {
  JFR_UNUSED,
  JFR_START_TIME,
  JFR_DURATION,
  JFR_EVENT_THREAD,
  JFR_SAMPLED_THREAD,
  JFR_STACK_TRACE,
  JFR_STATE,
  JFR_SAMPLES,
  JFR_LOST_SAMPLES,
  JFR_OBJECT_CLASS,
  JFR_MONITOR_CLASS,
  JFR_PARKED_CLASS,
  JFR_ALLOCATION_SIZE,
  JFR_TLAB_SIZE,
  JFR_WEIGHT,
  JFR_SIZE,
  JFR_TRUNCATED,
  JFR_FRAMES,
  JFR_METHOD,
  JFR_LINE_NUMBER,
  JFR_TYPE,
  JFR_NAME,
  JFR_OS_NAME,
  JFR_OS_THREAD_ID,
  JFR_JAVA_NAME,
  JFR_VIRTUAL,
  JFR_PID,
  JFR_JAVA_ARGUMENTS,
  JFR_JVM_VERSION,
  JFR_ROLE_COUNT
} JfrRole;

typedef enum {
  JFR_ABSENT,    // of a role that no field has
  JFR_INTEGER,   // char, short, int or long
  JFR_REFERENCE, // the id of a constant
  JFR_BYTE,      // or boolean
  JFR_FLOAT,
  JFR_DOUBLE,
  JFR_STRING,
  JFR_STRUCT
} JfrEncoding;

typedef struct {
  uint32_t type;
  uint8_t encoding; // a JfrEncoding; in an array, that of each item
  uint8_t role;     // a JfrRole
  bool is_array;
} JfrField;

typedef struct {
  uint64_t id;
  StringId name;
  JfrEncoding encoding;
  uint32_t first_field, field_count;
  bool is_all_numbers; // it has fields, each an integer or a reference, as most types do
  JfrField by_role[JFR_ROLE_COUNT];
} JfrType;

// A zeroed set is empty.
typedef struct {
  VECTOR(JfrType) types;
  VECTOR(JfrField) fields;
  IntMap by_id;
  Pool names;
} JfrTypes;

// Fills an empty set from a metadata event's table of strings and tree of elements.
bool jfr_types_read(Task *task, JfrTypes *types, Text metadata);
// The index of the type, or NONE.
uint32_t jfr_type_named(const JfrTypes *types, const char *name);
const char *jfr_role_name(JfrRole role);
void jfr_types_free(JfrTypes *types);

// Passes over one value of the field. A type that holds itself, or nothing, counts as an overrun.
void jfr_skip(const JfrTypes *types, JfrField field, Fields *bytes);

// An event or a constant, as far as we use it.
typedef struct {
  const JfrType *type;
  // Set only for the roles that the type has.
  union {
    uint64_t number;   // of an integer, a byte or a reference
    const char *start; // of anything else, and of any array
  } values[JFR_ROLE_COUNT];
} JfrRecord;

static inline bool jfr_is_number(JfrField field) {
  return !field.is_array && (field.encoding == JFR_INTEGER || field.encoding == JFR_BYTE);
}

// Reads a record of the type. With `last`, stops at the start of the field that has that role.
Fields jfr_read_any_record(const JfrTypes *types, uint32_t type, JfrRole last, Text bytes,
                           JfrRecord *record);

// Reads a whole record.
JFR_INLINE void jfr_read_record(const JfrTypes *types, uint32_t index, Fields *bytes,
                                JfrRecord *record) {
  const JfrType *type = record->type = &types->types.items[index];
  if (!type->is_all_numbers) {
    Fields rest = jfr_read_any_record(types, index, JFR_UNUSED, bytes->rest, record);
    *bytes = (Fields){rest.rest, rest.overran || bytes->overran};
    return;
  }
  const JfrField *field = &types->fields.items[type->first_field];
  for (const JfrField *end = field + type->field_count; field < end; field++)
    record->values[field->role].number = jfr_number(bytes);
}

static inline int64_t jfr_integer(const JfrRecord *record, JfrRole role, int64_t otherwise) {
  return jfr_is_number(record->type->by_role[role]) ? (int64_t)record->values[role].number
                                                    : otherwise;
}
