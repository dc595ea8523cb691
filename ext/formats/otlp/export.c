#include "formats/otlp/export.h"

#include <inttypes.h>

bool export_locate(const Export *export, Text message) {
  Task *task = export->task;
  if (!task_ok(task) && message.data && !text_starts_with(text_of(task->message), TEXT("offset ")))
    task_locate(task, "offset %" PRIu64, export->offset + (uint64_t)(message.data - export->start));
  return task_ok(task);
}

// The last field with this tag.
static Text find_message(Task *task, Text message, uint32_t tag) {
  Text found = {0};
  for (ProtoField field; proto_next(task, &message, &field);)
    if (field.tag == tag) found = field.bytes;
  return found;
}

static void add_scope(Export *export, Text resource, Text scopes) {
  Task *task = export->task;
  Text scope = find_message(task, scopes, BYTES_TAG(SCOPES_SCOPE)), rest = scopes;
  for (ProtoField field; proto_next(task, &rest, &field);)
    if (field.tag == BYTES_TAG(SCOPES_PROFILES))
      (void)VECTOR_PUSH(task, &export->profiles, (ListedProfile){field.bytes, resource, scope});
  export_locate(export, scopes);
}

bool export_add(Export *export, const ProtoField *outer) {
  Task *task = export->task;
  Text rest = outer->bytes;
  if (outer->tag == BYTES_TAG(DATA_RESOURCES)) {
    Text resource = find_message(task, rest, BYTES_TAG(RESOURCES_RESOURCE));
    for (ProtoField field; proto_next(task, &rest, &field);)
      if (field.tag == BYTES_TAG(RESOURCES_SCOPES)) add_scope(export, resource, field.bytes);
  } else if (outer->tag == BYTES_TAG(DATA_DICTIONARY)) {
    export->has_dictionary = true;
    for (ProtoField field; proto_next(task, &rest, &field);) {
      uint32_t table = proto_number(&field);
      if (table >= TABLE_LIMIT) continue;
      if (field.tag != BYTES_TAG(table)) proto_fail(task, PROTO_DAMAGED);
      (void)VECTOR_PUSH(task, &export->tables[table], field.bytes);
    }
  }
  return export_locate(export, outer->bytes);
}

Text export_entry(Export *export, DictionaryTable table, uint64_t index) {
  static const char *const NAMES[TABLE_LIMIT] = {NULL,   "mapping", "location",  "function",
                                                 "link", "string",  "attribute", "stack"};
  size_t count = export->tables[table].count;
  if (index < count) return export->tables[table].items[index];
  if (index)
    task_fail(export->task, "there is no %s %" PRId64 ": the dictionary has %zu", NAMES[table],
              (int64_t)index, count);
  return (Text){0};
}

StringId export_string(Export *export, uint64_t index) {
  Text text = export_entry(export, TABLE_STRINGS, index);
  return text.size && task_tick(export->task, text.size / 64)
             ? builder_string(export->builder, text)
             : NO_STRING;
}

void export_clear(Export *export) {
  VECTOR_FREE(&export->profiles);
  for (size_t i = 0; i < TABLE_LIMIT; i++) VECTOR_FREE(&export->tables[i]);
  memory_free(export->frames);
  memory_free(export->callsites);
  VECTOR_FREE(&export->stack);
  VECTOR_FREE(&export->symbols);
  VECTOR_FREE(&export->labels);
  buffer_free(&export->text);
  *export = (Export){.builder = export->builder,
                     .task = export->task,
                     .start = export->start,
                     .offset = export->offset,
                     .text.task = export->task};
}
