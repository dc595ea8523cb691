// From the dictionary's stacks to callsites, each when a sample first has it.
#include "formats/otlp/export.h"

enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_NUMBERS };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINES };
enum { LINE_FUNCTION = 1, LINE_NUMBER, LINE_COLUMN, LINE_FIELDS };
enum {
  FUNCTION_NAME = 1,
  FUNCTION_SYSTEM_NAME,
  FUNCTION_FILE,
  FUNCTION_START_LINE,
  FUNCTION_FIELDS
};
enum { STACK_LOCATIONS = 1 };

static Mapping read_mapping(Export *export, uint64_t index) {
  Text message = export_entry(export, TABLE_MAPPINGS, index);
  uint64_t fields[MAPPING_NUMBERS];
  if (!proto_read_numbers(export->task, message, fields, MAPPING_NUMBERS)) return (Mapping){0};
  Mapping mapping = {.name = export_string(export, fields[MAPPING_FILE]),
                     .start = fields[MAPPING_START],
                     .end = fields[MAPPING_LIMIT],
                     .file_offset = fields[MAPPING_OFFSET]};
  ProtoNumbers attributes = {.message = message, .number = MAPPING_ATTRIBUTES};
  for (uint64_t attribute = 0; proto_numbers_next(export->task, &attributes, &attribute);) {
    Label label = export_attribute(export, attribute);
    if (text_equals(profile_text(export->builder->profile, label.name),
                    TEXT("process.executable.build_id.gnu")))
      mapping.build_id = label.value;
  }
  export_locate(export, message);
  return mapping;
}

static Symbol read_line(Export *export, Text message) {
  uint64_t line[LINE_FIELDS], function[FUNCTION_FIELDS];
  proto_read_numbers(export->task, message, line, LINE_FIELDS);
  Text entry = export_entry(export, TABLE_FUNCTIONS, line[LINE_FUNCTION]);
  if (!export_locate(export, message)) return (Symbol){0};
  proto_read_numbers(export->task, entry, function, FUNCTION_FIELDS);
  Symbol symbol = {.name = export_string(export, function[FUNCTION_NAME]),
                   .line = (int64_t)line[LINE_NUMBER] > 0 ? (int64_t)line[LINE_NUMBER] : NO_NUMBER,
                   .column = symbol_position((int64_t)line[LINE_COLUMN]),
                   .start_line = symbol_position((int64_t)function[FUNCTION_START_LINE])};
  if (!symbol.name) symbol.name = export_string(export, function[FUNCTION_SYSTEM_NAME]);
  symbol.source_file = export_string(export, function[FUNCTION_FILE]);
  export_locate(export, entry);
  return symbol;
}

// Its lines are the innermost first.
static uint32_t read_location(Export *export, Text message) {
  Task *task = export->task;
  uint64_t fields[LOCATION_LINES];
  if (!proto_read_numbers(task, message, fields, LOCATION_LINES)) return NONE;
  Mapping mapping = read_mapping(export, fields[LOCATION_MAPPING]);
  export->symbols.count = 0;
  for (ProtoField field; proto_next(task, &message, &field);)
    if (field.tag == BYTES_TAG(LOCATION_LINES))
      (void)VECTOR_PUSH(task, &export->symbols, read_line(export, field.bytes));
  Symbol *symbols = export->symbols.items;
  size_t count = export->symbols.count;
  for (size_t i = 0; i < count / 2; i++) {
    Symbol inner = symbols[i];
    symbols[i] = symbols[count - 1 - i];
    symbols[count - 1 - i] = inner;
  }
  StringId name = count ? symbols->name : NO_STRING;
  if (count == 1 && !symbol_has_place(*symbols)) count = 0;
  uint64_t address = fields[LOCATION_ADDRESS];
  // Interpreters put offsets of their own there, which lie in no mapping.
  if (address && address >= mapping.start) address = address - mapping.start + mapping.file_offset;
  return builder_frame(export->builder, name, builder_mapping(export->builder, mapping), address,
                       symbols, count);
}

// A place for each entry, and for entry 0 even where the table is empty.
static uint32_t *slot_of(Export *export, uint32_t **slots, DictionaryTable table, uint64_t index) {
  if (!*slots) *slots = memory_nones(export->task, export->tables[table].count + 1);
  return task_ok(export->task) ? *slots + index : NULL;
}

static uint32_t frame_of(Export *export, uint64_t location) {
  Text message = export_entry(export, TABLE_LOCATIONS, location);
  uint32_t *frame = slot_of(export, &export->frames, TABLE_LOCATIONS, location);
  if (!frame) return NONE;
  if (*frame == NONE) *frame = read_location(export, message);
  export_locate(export, message);
  return *frame;
}

uint32_t export_callsite(Export *export, uint64_t stack) {
  Task *task = export->task;
  Text message = export_entry(export, TABLE_STACKS, stack);
  uint32_t *callsite = slot_of(export, &export->callsites, TABLE_STACKS, stack);
  if (!callsite || *callsite != NONE) return callsite ? *callsite : NONE;
  ProtoNumbers locations = {.message = message, .number = STACK_LOCATIONS};
  export->stack.count = 0;
  for (uint64_t location = 0; proto_numbers_next(task, &locations, &location);)
    (void)VECTOR_PUSH(task, &export->stack, frame_of(export, location));
  if (!export->stack.count)
    (void)VECTOR_PUSH(task, &export->stack,
                      builder_named_frame(export->builder, TEXT("[no stack]")));
  while (export->stack.count)
    *callsite =
        builder_callsite(export->builder, *callsite, export->stack.items[--export->stack.count]);
  export_locate(export, message);
  return *callsite;
}
