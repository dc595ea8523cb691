#include "formats/perf_script/stacks.h"

// A key whose data is NULL is never found again.
static bool add_entry(Stacks *stacks, Text key, StackEntry entry) {
  Task *task = stacks->builder->task;
  uint32_t index = (uint32_t)stacks->entries.count;
  return task_ok(task) && VECTOR_PUSH(task, &stacks->entries, entry) &&
         (!key.data || (VECTOR_PUSH(task, &stacks->entry_by_text, index) &&
                        pool_intern(task, &stacks->texts, key))) &&
         VECTOR_PUSH(task, &stacks->open, index);
}

static bool add_known_entry(Stacks *stacks, StringId text) {
  return VECTOR_PUSH(stacks->builder->task, &stacks->open, stacks->entry_by_text.items[text - 1]);
}

bool stacks_add_frame(Stacks *stacks, Text text) {
  Builder *builder = stacks->builder;
  Text key = stacks->caller_recalls_line ? (Text){0} : text;
  StringId known = pool_find(&stacks->texts, key);
  if (known) return add_known_entry(stacks, known);
  FrameLine line;
  if (line_is_extra(text) || !frame_line_parse(text, &line)) return false;
  Mapping library = {.name = builder_string(builder, line.library)};
  StackEntry entry = {.address = line.address,
                      .function = {builder_string(builder, line.symbol), NO_STRING, NO_NUMBER},
                      .mapping = builder_mapping(builder, library),
                      .frame = NONE,
                      .is_inlined = line.is_inlined,
                      .has_symbol = line.has_symbol,
                      .has_library = line.has_library};
  return add_entry(stacks, key, entry);
}

// A frame line with its source line is an entry of its own, known by the text of both.
bool stacks_add_source(Stacks *stacks, Text text) {
  Builder *builder = stacks->builder;
  SourceLine source;
  if (!stacks->open.count || !source_line_parse(text, &source)) return false;
  uint32_t bare = stacks->open.items[--stacks->open.count];
  stacks->key.task = builder->task;
  stacks->key.size = 0;
  buffer_append_char(&stacks->key, '\n');
  buffer_append(&stacks->key, BYTES_OF(bare));
  buffer_append(&stacks->key, text);
  StringId known = pool_find(&stacks->texts, buffer_text(&stacks->key));
  if (known) return add_known_entry(stacks, known);
  StackEntry entry = stacks->entries.items[bare];
  entry.function.source_file = builder_string(builder, source.file);
  entry.function.line = source.line;
  entry.is_inlined = entry.is_inlined || source.is_inlined;
  entry.frame = NONE;
  return add_entry(stacks, buffer_text(&stacks->key), entry);
}

static StackEntry *open_entry(const Stacks *stacks, size_t index) {
  return &stacks->entries.items[stacks->open.items[index]];
}

// Takes the outermost function off the open stack, with those that were inlined at its address.
static uint32_t take_frame(Stacks *stacks) {
  Builder *builder = stacks->builder;
  size_t end = stacks->open.count, first = end - 1;
  StackEntry *outer = open_entry(stacks, first);
  while (first && open_entry(stacks, first - 1)->is_inlined &&
         open_entry(stacks, first - 1)->address == outer->address)
    first--;
  stacks->open.count = first;
  size_t count = end - first;
  if (count == 1 && outer->frame != NONE) return outer->frame;
  if (!VECTOR_RESERVE(builder->task, &stacks->symbols, count)) return NONE;
  for (size_t i = 0; i < count; i++)
    stacks->symbols.items[i] = open_entry(stacks, end - 1 - i)->function;
  bool has_symbols = count > 1 || outer->function.source_file;
  uint32_t frame = builder_frame(builder, outer->function.name, outer->mapping, outer->address,
                                 stacks->symbols.items, has_symbols ? count : 0);
  if (count == 1) outer->frame = frame;
  return frame;
}

uint32_t stacks_close(Stacks *stacks) {
  uint32_t callsite = NONE;
  task_tick(stacks->builder->task, stacks->open.count);
  while (stacks->open.count)
    callsite = builder_callsite(stacks->builder, callsite, take_frame(stacks));
  return callsite;
}

void stacks_free(Stacks *stacks) {
  VECTOR_FREE(&stacks->open);
  pool_free(&stacks->texts);
  VECTOR_FREE(&stacks->entry_by_text);
  VECTOR_FREE(&stacks->entries);
  VECTOR_FREE(&stacks->symbols);
  buffer_free(&stacks->key);
}
