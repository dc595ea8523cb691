// Attributes become labels, and the conventional ones name the process, the thread and the CPU.
#include <math.h>

#include "formats/otlp/export.h"

enum { MOST_LABELS = 256, MOST_VALUE_DEPTH = 8 };
enum { PAIR_KEY = 1, PAIR_VALUE, PAIR_KEY_INDEX, PAIR_FIELDS };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE, ATTRIBUTE_UNIT, ATTRIBUTE_FIELDS };
enum {
  ANY_STRING = 1,
  ANY_BOOL,
  ANY_INT,
  ANY_DOUBLE,
  ANY_ARRAY,
  ANY_PAIRS,
  ANY_BYTES,
  ANY_STRING_INDEX
};
enum { LINK_TRACE = 1, LINK_SPAN, LINK_FIELDS };

// ---- Values as text.

// printf would write the point as the host's locale has it.
static void append_real(Buffer *text, uint64_t bits) {
  double real = 0;
  memcpy(&real, &bits, sizeof real);
  if (!(fabs(real) < 1e9)) {
    buffer_printf(text, "%.0f", real);
    return;
  }
  buffer_append_decimal(text, (int64_t)(real * 1e9 + (real < 0 ? -0.5 : 0.5)), 9);
}

static Text pair_key(Export *export, const ProtoField *pair) {
  return pair[PAIR_KEY].bytes.size
             ? pair[PAIR_KEY].bytes
             : export_entry(export, TABLE_STRINGS, pair[PAIR_KEY_INDEX].value);
}

// The items of an array or a map that are still to be written.
typedef struct {
  Text rest;
  bool has_keys, has_begun;
} OpenList;

// Appends a plain value. For an array or a map it gives the items instead.
static OpenList append_value(Export *export, Text value) {
  Buffer *text = &export->text;
  for (ProtoField field; proto_next(export->task, &value, &field);) {
    switch (field.tag) {
    case BYTES_TAG(ANY_STRING): buffer_append(text, field.bytes); break;
    case VARINT_TAG(ANY_BOOL): buffer_append_string(text, field.value ? "true" : "false"); break;
    case VARINT_TAG(ANY_INT): buffer_append_integer(text, (int64_t)field.value); break;
    case FIXED64_TAG(ANY_DOUBLE): append_real(text, field.value); break;
    case BYTES_TAG(ANY_ARRAY): return (OpenList){.rest = field.bytes};
    case BYTES_TAG(ANY_PAIRS): return (OpenList){.rest = field.bytes, .has_keys = true};
    case BYTES_TAG(ANY_BYTES): buffer_append_hex(text, field.bytes); break;
    case VARINT_TAG(ANY_STRING_INDEX):
      buffer_append(text, export_entry(export, TABLE_STRINGS, field.value));
      break;
    default: break;
    }
  }
  return (OpenList){0};
}

// Items are joined by commas, as a pprof label's values are. Lists inside those get brackets.
static StringId value_string(Export *export, Text value, Text unit) {
  Buffer *text = &export->text;
  text->size = 0;
  OpenList lists[MOST_VALUE_DEPTH] = {append_value(export, value)};
  for (size_t depth = 1; depth && task_ok(export->task);) {
    OpenList *list = &lists[depth - 1];
    ProtoField item, pair[PAIR_FIELDS];
    if (!proto_next(export->task, &list->rest, &item)) {
      if (--depth) buffer_append_char(text, ']');
      continue;
    }
    if (list->has_begun) buffer_append_char(text, ',');
    list->has_begun = true;
    if (list->has_keys && proto_read_fields(export->task, item.bytes, pair, PAIR_FIELDS)) {
      buffer_append(text, pair_key(export, pair));
      buffer_append_char(text, '=');
      item = pair[PAIR_VALUE];
    }
    OpenList inner = append_value(export, item.bytes);
    if (!inner.rest.data) continue;
    buffer_append_string(text, depth < MOST_VALUE_DEPTH ? "[" : "[...]");
    if (depth < MOST_VALUE_DEPTH) lists[depth++] = inner;
  }
  if (!text->size || !task_tick(export->task, text->size / 64)) return NO_STRING;
  if (unit.size) buffer_append_char(text, ' ');
  buffer_append(text, unit);
  return builder_string(export->builder, buffer_text(text));
}

Label export_attribute(Export *export, uint64_t index) {
  Text message = export_entry(export, TABLE_ATTRIBUTES, index);
  ProtoField fields[ATTRIBUTE_FIELDS];
  if (!proto_read_fields(export->task, message, fields, ATTRIBUTE_FIELDS)) return (Label){0};
  Label label = {.name = export_string(export, fields[ATTRIBUTE_KEY].value)};
  Text unit = export_entry(export, TABLE_STRINGS, fields[ATTRIBUTE_UNIT].value);
  // As in pprof, a unit is left out where the name says it.
  if (text_equals(unit, profile_text(export->builder->profile, label.name))) unit.size = 0;
  label.value = value_string(export, fields[ATTRIBUTE_VALUE].bytes, unit);
  export_locate(export, message);
  return label;
}

// ---- Labels.

static void put_label(Export *export, Label label) {
  if (!label.name || !label.value) return;
  for (size_t i = 0; i < export->labels.count; i++) {
    if (export->labels.items[i].name != label.name) continue;
    export->labels.items[i] = label;
    return;
  }
  if (export->labels.count == MOST_LABELS)
    task_fail(export->task, "a sample has more attributes than the limit of %d", MOST_LABELS);
  else
    (void)VECTOR_PUSH(export->task, &export->labels, label);
}

static void put_pairs(Export *export, Text message, uint32_t number) {
  ProtoField pair[PAIR_FIELDS];
  Text rest = message;
  for (ProtoField field; proto_next(export->task, &rest, &field);) {
    if (field.tag != BYTES_TAG(number) ||
        !proto_read_fields(export->task, field.bytes, pair, PAIR_FIELDS))
      continue;
    Text key = pair_key(export, pair);
    StringId name = key.size ? builder_string(export->builder, key) : NO_STRING;
    put_label(export, (Label){name, value_string(export, pair[PAIR_VALUE].bytes, TEXT(""))});
  }
  export_locate(export, message);
}

static void put_attributes(Export *export, Text message, uint32_t number) {
  ProtoNumbers attributes = {.message = message, .number = number};
  for (uint64_t index = 0; proto_numbers_next(export->task, &attributes, &index);)
    put_label(export, export_attribute(export, index));
}

void export_label_profile(Export *export, const ListedProfile *profile) {
  put_pairs(export, profile->resource, RESOURCE_ATTRIBUTES);
  put_pairs(export, profile->scope, SCOPE_ATTRIBUTES);
  put_attributes(export, profile->message, OTLP_ATTRIBUTES);
}

// An id of zeros is none.
static void put_id(Export *export, Text name, Text id) {
  size_t zeros = 0;
  while (zeros < id.size && !id.data[zeros]) zeros++;
  if (zeros == id.size) return;
  export->text.size = 0;
  buffer_append_hex(&export->text, id);
  StringId value = builder_string(export->builder, buffer_text(&export->text));
  put_label(export, (Label){builder_string(export->builder, name), value});
}

void export_label_sample(Export *export, Text sample) {
  put_attributes(export, sample, export->layout.attributes);
  ProtoField fields[SAMPLE_TIMES], link[LINK_FIELDS];
  if (!proto_read_fields(export->task, sample, fields, SAMPLE_TIMES)) return;
  const ProtoField *index = &fields[export->layout.link];
  if (index->tag == BYTES_TAG(export->layout.link)) proto_fail(export->task, PROTO_DAMAGED);
  if (!proto_read_fields(export->task, export_entry(export, TABLE_LINKS, index->value), link,
                         LINK_FIELDS))
    return;
  put_id(export, TEXT("trace_id"), link[LINK_TRACE].bytes);
  put_id(export, TEXT("span_id"), link[LINK_SPAN].bytes);
}

static int64_t number_of(const Profile *profile, StringId value) {
  int64_t number = 0;
  return value && text_to_integer(profile_text(profile, value), &number) ? number : NO_NUMBER;
}

uint32_t export_origin(Export *export) {
  Builder *builder = export->builder;
  const Profile *profile = builder->profile;
  StringId pid = NO_STRING, process = NO_STRING, tid = NO_STRING, thread = NO_STRING,
           cpu = NO_STRING;
  for (size_t i = 0; i < export->labels.count; i++) {
    Label label = export->labels.items[i];
    Text name = profile_text(profile, label.name);
    if (text_equals(name, TEXT("process.pid"))) pid = label.value;
    if (text_equals(name, TEXT("process.executable.name"))) process = label.value;
    if (text_equals(name, TEXT("thread.id"))) tid = label.value;
    if (text_equals(name, TEXT("thread.name"))) thread = label.value;
    if (text_equals(name, TEXT("cpu.logical_number"))) cpu = label.value;
  }
  uint32_t row = builder_process(builder, number_of(profile, pid), process);
  row = builder_thread(builder, row, number_of(profile, tid), thread);
  return builder_origin(builder, row, number_of(profile, cpu),
                        builder_labels(builder, export->labels.items, export->labels.count));
}
