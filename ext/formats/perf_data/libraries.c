#include "formats/perf_data/libraries.h"

#include <stdarg.h>
#include <stdio.h>

enum { PERF_BUILD_ID_DIGITS = 40 };

uint32_t libraries_intern(Libraries *libraries, LibraryKey key) {
  Task *task = libraries->builder->task;
  if (!task_ok(task) || !VECTOR_RESERVE(task, &libraries->list, libraries->list.count + 1))
    return NONE;
  StringId id = pool_intern(task, &libraries->keys, BYTES_OF(key));
  if (id > libraries->list.count)
    libraries->list.items[libraries->list.count++] = (Library){.key = key, .mapping = NONE};
  return id ? id - 1 : NONE;
}

uint32_t libraries_add_frame(Libraries *libraries, Library *library, uint64_t address,
                             bool is_return) {
  Builder *builder = libraries->builder;
  Task *task = builder->task;
  // One mapping stands for the library in every process, so that their frames are the same.
  if (library->mapping == NONE)
    library->mapping = builder_mapping(
        builder, (Mapping){library->key.path, library->key.build_id, library->start, library->end,
                           library_is_file(library) ? library->file_offset : library->start});
  // Not builder_frame: a return address and an instruction there may lie in different functions.
  Location location = {(uint32_t)builder->profile->frames.count, is_return};
  Frame frame = {.mapping = library->mapping, .address = address};
  return task_ok(task) && VECTOR_PUSH(task, &builder->profile->frames, frame) &&
                 VECTOR_PUSH(task, &library->locations, location) &&
                 int_map_set(task, &library->frames[is_return], address, location.frame)
             ? location.frame
             : NONE;
}

BuildId build_id_from_bytes(Text bytes) {
  BuildId id = {""};
  for (size_t i = 0; i < bytes.size && i < MOST_BUILD_ID_BYTES; i++) {
    id.hex[2 * i] = "0123456789abcdef"[(unsigned char)bytes.data[i] >> 4];
    id.hex[2 * i + 1] = "0123456789abcdef"[bytes.data[i] & 15];
  }
  return id;
}

StringId libraries_hex_id(Libraries *libraries, Text bytes) {
  BuildId id = build_id_from_bytes(bytes);
  bool is_zero = !id.hex[strspn(id.hex, "0")];
  return is_zero ? NO_STRING : builder_string(libraries->builder, text_of(id.hex));
}

bool libraries_set_build_id(Libraries *libraries, Text path, StringId build_id) {
  Task *task = libraries->builder->task;
  if (build_id && text_equals(path, TEXT(KERNEL_NAME))) libraries->kernel_build_id = build_id;
  return !build_id || int_map_set(task, &libraries->build_ids,
                                  builder_string(libraries->builder, path), build_id);
}

StringId library_build_id(const Libraries *libraries, const Library *library) {
  if (library->key.build_id) return library->key.build_id;
  uint32_t id = int_map_get(&libraries->build_ids, library->key.path);
  return id == NONE ? NO_STRING : id;
}

static Text significant_digits(Text id) {
  if (id.size > PERF_BUILD_ID_DIGITS) id.size = PERF_BUILD_ID_DIGITS;
  while (id.size && id.data[id.size - 1] == '0') id.size--;
  return id;
}

bool build_ids_agree(Text a, Text b) {
  return a.size && b.size && text_equals(significant_digits(a), significant_digits(b));
}

SymbolTable *libraries_save_symbols(Libraries *libraries, Text path, SavedBase base,
                                    uint64_t shift) {
  Task *task = libraries->builder->task;
  uint32_t index = (uint32_t)libraries->saved.count;
  StringId name = builder_string(libraries->builder, path);
  SavedSymbols saved = {base, shift, {.names.task = task}};
  return task_ok(task) && VECTOR_PUSH(task, &libraries->saved, saved) &&
                 int_map_set(task, &libraries->saved_by_path, name, index)
             ? &libraries->saved.items[index].table
             : NULL;
}

const SavedSymbols *library_saved_symbols(const Libraries *libraries, const Library *library) {
  const Pool *strings = &libraries->builder->profile->strings;
  uint32_t index = int_map_get(&libraries->saved_by_path, library->key.path);
  // simpleperf saves a JIT map under its file name alone.
  if (index == NONE && library->key.kind == LIBRARY_JIT)
    index = int_map_get(&libraries->saved_by_path,
                        pool_find(strings, text_file_name(pool_text(strings, library->key.path))));
  return index == NONE ? NULL : &libraries->saved.items[index];
}

bool library_blame(Task *task, Library *library, const char *format, ...) {
  if (library->cause) return false;
  library->cause = NEW(task, char, CAUSE_BYTES);
  va_list arguments;
  va_start(arguments, format);
  if (library->cause) (void)vsnprintf(library->cause, CAUSE_BYTES, format, arguments);
  va_end(arguments);
  return false;
}

void libraries_free(Libraries *libraries) {
  for (size_t i = 0; i < libraries->list.count; i++) {
    Library *library = &libraries->list.items[i];
    int_map_free(&library->frames[false]);
    int_map_free(&library->frames[true]);
    VECTOR_FREE(&library->locations);
    memory_free(library->cause);
  }
  for (size_t i = 0; i < libraries->saved.count; i++)
    symbol_table_free(&libraries->saved.items[i].table);
  pool_free(&libraries->keys);
  VECTOR_FREE(&libraries->list);
  VECTOR_FREE(&libraries->saved);
  int_map_free(&libraries->build_ids);
  int_map_free(&libraries->saved_by_path);
}
