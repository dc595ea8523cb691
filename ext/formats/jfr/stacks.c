#include "formats/jfr/stacks.h"

#include "base/bounds.h"

Text jfr_text(JfrStacks *stacks, uint32_t constant) {
  stacks->text.size = 0;
  jfr_append_text(stacks->chunk, constant, &stacks->text);
  return buffer_text(&stacks->text);
}

static Text text_in(JfrStacks *stacks, const JfrRecord *record, JfrRole role) {
  return jfr_text(stacks, jfr_constant(stacks->chunk, record, role));
}

// A constant may be made of any number of bytes, and be read for each of many others.
static void read_constant(JfrStacks *stacks, uint32_t constant, JfrRecord *record) {
  JfrChunk *chunk = stacks->chunk;
  Fields after = jfr_read_constant(chunk, constant, JFR_UNUSED, record);
  jfr_count_work(chunk,
                 chunk->bytes.size - after.rest.size - chunk->constants.items[constant].offset);
}

bool jfr_stacks_start_chunk(JfrStacks *stacks) {
  enum { MOST_RECENT_FRAMES = 1 << 14 };
  JfrChunk *chunk = stacks->chunk;
  stacks->text.task = stacks->name.task = chunk->task;
  int_map_free(&stacks->frames);
  memory_free(stacks->recent_frames);
  stacks->recent_count = 16;
  while (stacks->recent_count < MOST_RECENT_FRAMES && stacks->recent_count < chunk->constants.count)
    stacks->recent_count *= 2;
  stacks->recent_frames = NEW(chunk->task, JfrRecentFrame, stacks->recent_count);
  // Only async-profiler and its forks know kernel frames.
  uint32_t frame_type = jfr_type_named(&chunk->types, "jdk.types.FrameType");
  stacks->has_c_frames = false;
  for (uint32_t i = 0; i < chunk->constants.count; i++)
    if (chunk->constants.items[i].type == frame_type &&
        text_equals(jfr_text(stacks, i), TEXT("Kernel")))
      stacks->has_c_frames = true;
  return task_ok(chunk->task);
}

void jfr_stacks_free(JfrStacks *stacks) {
  memory_free(stacks->recent_frames);
  int_map_free(&stacks->frames);
  VECTOR_FREE(&stacks->path);
  buffer_free(&stacks->text);
  buffer_free(&stacks->name);
}

// ---- Classes.

static Text stored_class_name(JfrStacks *stacks, uint32_t class) {
  if (class == NONE) return TEXT("");
  JfrRecord record;
  read_constant(stacks, class, &record);
  return text_in(stacks, &record, JFR_NAME);
}

static Text element_name(Text descriptor) {
  static const char *const PRIMITIVES[] = {"Bbyte", "Cchar", "Ddouble", "Ffloat",
                                           "Iint",  "Jlong", "Sshort",  "Zboolean"};
  for (size_t i = 0; descriptor.size == 1 && i < COUNT_OF(PRIMITIVES); i++)
    if (descriptor.data[0] == PRIMITIVES[i][0]) return text_of(PRIMITIVES[i] + 1);
  if (text_starts_with(descriptor, TEXT("L")) && text_ends_with(descriptor, TEXT(";")))
    return (Text){descriptor.data + 1, descriptor.size - 2};
  return descriptor;
}

static void spell_class(Buffer *out, Text stored) {
  size_t dimensions = 0;
  while (dimensions < stored.size && stored.data[dimensions] == '[') dimensions++;
  out->size = 0;
  buffer_append(out, dimensions ? element_name(text_from(stored, dimensions)) : stored);
  for (size_t i = 0; i < out->size; i++)
    if (out->data[i] == '/') out->data[i] = '.';
  for (; dimensions; dimensions--) buffer_append(out, TEXT("[]"));
}

static StringId unless_empty(JfrStacks *stacks, Text text) {
  return text.size ? builder_string(stacks->builder, text) : NO_STRING;
}

StringId jfr_class_name(JfrStacks *stacks, uint32_t class) {
  spell_class(&stacks->name, stored_class_name(stacks, class));
  return unless_empty(stacks, buffer_text(&stacks->name));
}

// ---- Threads.

uint32_t jfr_thread(JfrStacks *stacks, uint32_t thread, uint32_t process) {
  if (thread == NONE) return builder_thread(stacks->builder, process, NO_NUMBER, NO_STRING);
  JfrRecord record;
  read_constant(stacks, thread, &record);
  Text name = text_in(stacks, &record, JFR_JAVA_NAME);
  if (!name.size) name = text_in(stacks, &record, JFR_OS_NAME);
  bool is_virtual = jfr_integer(&record, JFR_VIRTUAL, false);
  if (!name.size && is_virtual) name = TEXT("[virtual]");
  int64_t tid = jfr_integer(&record, JFR_OS_THREAD_ID, 0);
  return builder_thread(stacks->builder, process, tid > 0 && !is_virtual ? tid : NO_NUMBER,
                        unless_empty(stacks, name));
}

// ---- Frames.

static bool is_java(JfrStacks *stacks, uint32_t frame_type) {
  Text name = jfr_text(stacks, frame_type);
  return !text_equals(name, TEXT("C++")) && !text_equals(name, TEXT("Kernel")) &&
         !(stacks->has_c_frames && text_equals(name, TEXT("Native")));
}

static uint32_t make_frame(JfrStacks *stacks, uint32_t method, int32_t line, bool is_java_frame) {
  Builder *builder = stacks->builder;
  JfrRecord record;
  read_constant(stacks, method, &record);
  Text class = stored_class_name(stacks, jfr_constant(stacks->chunk, &record, JFR_TYPE));
  // What stands for the class of a C function is its library.
  uint32_t mapping =
      is_java_frame ? 0 : builder_mapping(builder, (Mapping){.name = unless_empty(stacks, class)});
  spell_class(&stacks->name, is_java_frame ? class : TEXT(""));
  Text own_name = text_in(stacks, &record, JFR_NAME);
  if (stacks->name.size && own_name.size) buffer_append_char(&stacks->name, '.');
  buffer_append(&stacks->name, own_name);
  Symbol symbol = {.name = unless_empty(stacks, buffer_text(&stacks->name)), .line = line};
  return builder_frame(builder, symbol.name, mapping, 0, &symbol, line > 0 && symbol.name ? 1 : 0);
}

static uint32_t find_frame(JfrStacks *stacks, const JfrRecord *record, int32_t line) {
  JfrChunk *chunk = stacks->chunk;
  uint32_t method = jfr_constant(chunk, record, JFR_METHOD);
  if (method == NONE) {
    stacks->unknown_methods++;
    return builder_frame(stacks->builder, NO_STRING, 0, 0, NULL, 0);
  }
  bool is_java_frame = is_java(stacks, jfr_constant(chunk, record, JFR_TYPE));
  uint64_t key = int_map_pair(method, (uint32_t)line << 1 | is_java_frame);
  uint32_t frame = int_map_get(&stacks->frames, key);
  if (frame != NONE) return frame;
  frame = make_frame(stacks, method, line, is_java_frame);
  return frame != NONE && int_map_set(chunk->task, &stacks->frames, key, frame) ? frame : NONE;
}

static bool is_reference(JfrField field) {
  return field.encoding == JFR_REFERENCE && !field.is_array;
}

// Stacks repeat a few frames very often, so one look at a small table mostly does.
static uint32_t frame_of(JfrStacks *stacks, const JfrRecord *record) {
  int32_t line = (int32_t)jfr_integer(record, JFR_LINE_NUMBER, 0);
  if (line < 0) line = 0;
  const JfrField *fields = record->type->by_role;
  if (!is_reference(fields[JFR_METHOD]) || !is_reference(fields[JFR_TYPE]))
    return find_frame(stacks, record, line);
  uint64_t method_id = record->values[JFR_METHOD].number, type_id = record->values[JFR_TYPE].number;
  size_t hash = int_map_hash(method_id + ((uint64_t)line << 44) + (type_id << 60));
  JfrRecentFrame *recent = &stacks->recent_frames[hash & (stacks->recent_count - 1)];
  if (!recent->frame || recent->method_id != method_id || recent->type_id != type_id ||
      recent->line != line)
    *recent = (JfrRecentFrame){method_id, type_id, line, find_frame(stacks, record, line) + 1};
  return recent->frame - 1;
}

// Lists the frames in `path`, the innermost first.
static bool read_frames(JfrStacks *stacks, JfrField frames, Fields bytes) {
  JfrChunk *chunk = stacks->chunk;
  uint64_t count = jfr_number(&bytes);
  if (count > LIMIT_STACK_DEPTH)
    return task_fail(chunk->task, "a stack is deeper than the limit of %d frames",
                     LIMIT_STACK_DEPTH);
  if (!VECTOR_RESERVE(chunk->task, &stacks->path, (size_t)count)) return false;
  for (stacks->path.count = 0; stacks->path.count < count && task_tick(chunk->task, 1);) {
    JfrRecord record;
    if (frames.encoding == JFR_STRUCT) {
      jfr_read_record(&chunk->types, frames.type, JFR_UNUSED, &bytes, &record);
    } else {
      uint32_t frame = int_map_get(&chunk->pools[frames.type], jfr_number(&bytes));
      if (frame == NONE) return task_fail(chunk->task, "a frame of its stack is missing");
      read_constant(stacks, frame, &record);
    }
    stacks->path.items[stacks->path.count++] = frame_of(stacks, &record);
  }
  return task_ok(chunk->task);
}

uint32_t jfr_callsite(JfrStacks *stacks, uint32_t stack) {
  JfrRecord record;
  record.values[JFR_TRUNCATED].number = false; // in case it follows the frames
  Fields bytes = jfr_read_constant(stacks->chunk, stack, JFR_FRAMES, &record);
  JfrField frames = record.type->by_role[JFR_FRAMES];
  if (!frames.is_array || (frames.encoding != JFR_STRUCT && frames.encoding != JFR_REFERENCE)) {
    task_fail(stacks->chunk->task, "its stack has no list of frames");
    return NONE;
  }
  stacks->truncated_stacks += jfr_integer(&record, JFR_TRUNCATED, false) != 0;
  if (!read_frames(stacks, frames, bytes)) return NONE;
  uint32_t callsite = NONE;
  for (size_t i = stacks->path.count; i--;)
    callsite = builder_callsite(stacks->builder, callsite, stacks->path.items[i]);
  return callsite;
}
