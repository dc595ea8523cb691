#include "symbols/libraries.h"

#include <stdarg.h>
#include <stdio.h>

enum { PERF_BUILD_ID_DIGITS = 40, BREAKPAD_ID_DIGITS = 33 };

static bool may_be_equal(uint64_t a, uint64_t b) { return !a || !b || a == b; }

// Mappings that perf made up know less of a file than the kernel's do, and are of the same library.
static uint32_t join_or_add(Libraries *libraries, LibraryKey key, uint32_t namesake) {
  if (namesake != NONE) {
    Library *latest = &libraries->list.items[namesake];
    if (may_be_equal(key.inode, latest->key.inode) &&
        may_be_equal(key.generation, latest->key.generation)) {
      if (key.inode) latest->key.inode = key.inode;
      if (key.generation) latest->key.generation = key.generation;
      return namesake;
    }
    latest->has_namesake = true;
  }
  Library library = {.key = key, .has_namesake = namesake != NONE, .mapping = NONE};
  return VECTOR_PUSH(libraries->builder->task, &libraries->list, library)
             ? (uint32_t)libraries->list.count - 1
             : NONE;
}

uint32_t libraries_intern(Libraries *libraries, LibraryKey key) {
  Task *task = libraries->builder->task;
  StringId id = pool_intern(task, &libraries->keys, BYTES_OF(key));
  uint32_t index = int_map_get(&libraries->by_key, id);
  if (index != NONE || !task_ok(task)) return index;
  LibraryKey name = key;
  name.inode = name.generation = 0;
  StringId name_id = pool_intern(task, &libraries->keys, BYTES_OF(name));
  index = join_or_add(libraries, key, int_map_get(&libraries->by_key, name_id));
  return task_ok(task) && int_map_set(task, &libraries->by_key, id, index) &&
                 int_map_set(task, &libraries->by_key, name_id, index)
             ? index
             : NONE;
}

// One mapping stands for the library in every process, so that their frames are the same.
bool libraries_add_mapping(Libraries *libraries, uint32_t index) {
  Builder *builder = libraries->builder;
  Library *library = &libraries->list.items[index];
  library->mapping = builder_mapping(
      builder, (Mapping){library->key.path, library->key.build_id, library->start, library->end,
                         library_is_file(library) ? library->file_offset : library->start, 0});
  return task_ok(builder->task) && VECTOR_PUSH(builder->task, &libraries->used, index);
}

uint32_t libraries_add_frame(Libraries *libraries, Library *library, uint64_t address,
                             bool is_return) {
  Builder *builder = libraries->builder;
  Task *task = builder->task;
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
  // An id that goes by path cannot say which of several files at that path it is of.
  if (library->key.build_id || library->has_namesake) return library->key.build_id;
  uint32_t id = int_map_get(&libraries->build_ids, library->key.path);
  return id == NONE ? NO_STRING : id;
}

static Text significant_digits(Text id) {
  if (id.size > PERF_BUILD_ID_DIGITS) id.size = PERF_BUILD_ID_DIGITS;
  while (id.size && id.data[id.size - 1] == '0') id.size--;
  return id;
}

// It is written as a GUID, whose first three numbers are little-endian, and a last digit of 0.
static bool breakpad_id_agrees(Text breakpad, Text id) {
  static const uint8_t BYTES[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
  for (size_t i = 0; i < 2 * sizeof BYTES; i++) {
    size_t at = 2 * (size_t)BYTES[i / 2] + i % 2;
    if (breakpad.data[i] != (at < id.size ? id.data[at] : '0')) return false;
  }
  return id.size > 0;
}

bool build_ids_agree(Text a, Text b) {
  if (a.size == BREAKPAD_ID_DIGITS) return breakpad_id_agrees(a, b);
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
  int_map_free(&libraries->by_key);
  VECTOR_FREE(&libraries->list);
  VECTOR_FREE(&libraries->used);
  VECTOR_FREE(&libraries->saved);
  int_map_free(&libraries->build_ids);
  int_map_free(&libraries->saved_by_path);
}
