#include "query/merge/stacks.h"

static StringId copy_known(Builder *builder, const Profile *from, StringId string) {
  Text text = profile_text(from, string);
  return text.size ? builder_string(builder, text) : NO_STRING;
}

// `mapping` stands for the frame's own, and has the strings of `from`.
static uint32_t frame_copy(Builder *builder, const Profile *from, const Frame *frame,
                           Mapping mapping, uint64_t address) {
  uint32_t count = frame_function_count(frame);
  Symbol *symbols = NEW(builder->task, Symbol, count);
  if (!symbols) return NONE;
  for (uint32_t i = 0; i < count && task_tick(builder->task, 1); i++) {
    Symbol symbol = frame_function(from, frame, i);
    symbols[i] = (Symbol){copy_known(builder, from, symbol.name),
                          copy_known(builder, from, symbol.source_file),
                          symbol.line > 0 ? symbol.line : NO_NUMBER};
  }
  if (count == 1 && !symbols->source_file && symbols->line == NO_NUMBER) count = 0;
  mapping.name = copy_known(builder, from, mapping.name);
  mapping.build_id = copy_known(builder, from, mapping.build_id);
  uint32_t copy = builder_frame(builder, symbols->name, builder_mapping(builder, mapping), address,
                                symbols, count);
  memory_free(symbols);
  return copy;
}

uint32_t frame_copy_portable(Builder *builder, const Profile *from, const Frame *frame) {
  const Mapping *mapping = &from->mappings.items[frame->mapping];
  // No file's code lies this far into it: a larger address is one in memory.
  bool is_offset = frame->address <= UINT32_MAX;
  return frame_copy(builder, from, frame,
                    (Mapping){.name = mapping->name, .build_id = mapping->build_id},
                    is_offset ? frame->address : 0);
}

static uint32_t pick_frame(StackPicker *picker, Builder *builder, const Profile *from,
                           uint32_t index) {
  uint32_t copy = int_map_get(&picker->frames, index);
  if (copy != NONE) return copy;
  const Frame *frame = &from->frames.items[index];
  copy = frame_copy(builder, from, frame, from->mappings.items[frame->mapping], frame->address);
  return copy != NONE && int_map_set(builder->task, &picker->frames, index, copy) ? copy : NONE;
}

uint32_t picker_callsite(StackPicker *picker, Builder *builder, const Profile *from,
                         uint32_t callsite) {
  Task *task = builder->task;
  Indices *uncopied = &picker->uncopied;
  uint32_t copy = NONE;
  for (uncopied->count = 0; callsite != NONE; callsite = from->callsites.parent[callsite]) {
    copy = int_map_get(&picker->callsites, callsite);
    if (copy != NONE) break;
    if (!VECTOR_PUSH(task, uncopied, callsite)) return NONE;
  }
  while (uncopied->count) {
    callsite = uncopied->items[--uncopied->count];
    uint32_t frame = pick_frame(picker, builder, from, from->callsites.key[callsite]);
    copy = builder_callsite(builder, copy, frame);
    if (!task_tick(task, 1) || !int_map_set(task, &picker->callsites, callsite, copy)) return NONE;
  }
  return copy;
}

void picker_free(StackPicker *picker) {
  int_map_free(&picker->callsites);
  int_map_free(&picker->frames);
  VECTOR_FREE(&picker->uncopied);
}
