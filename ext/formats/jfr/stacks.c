#include "formats/jfr/stacks.h"

#include "base/bounds.h"
#include "formats/java_names.h"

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

bool jfr_stacks_start_chunk(JfrStacks *stacks, JfrChunk *chunk) {
  enum { MOST_RECENT_FRAMES = 1 << 15 };
  stacks->chunk = chunk;
  stacks->text.task = stacks->name.task = chunk->task;
  int_map_free(&stacks->frames);
  memory_free(stacks->recent_frames);
  stacks->recent_count = 16;
  while (stacks->recent_count < MOST_RECENT_FRAMES && stacks->recent_count < chunk->bytes.size / 32)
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
  VECTOR_FREE(&stacks->paths);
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

static void spell_class(JfrStacks *stacks, Text stored) {
  stacks->name.size = 0;
  java_append_class_name(&stacks->name, stored);
}

static StringId unless_empty(JfrStacks *stacks, Text text) {
  return text.size ? builder_string(stacks->builder, text) : NO_STRING;
}

StringId jfr_class_name(JfrStacks *stacks, uint32_t class) {
  spell_class(stacks, stored_class_name(stacks, class));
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
  if (frame_type == NONE) return true;
  JfrConstant *constant = &stacks->chunk->constants.items[frame_type];
  if (constant->is_java == JFR_NOT_KNOWN) {
    Text name = jfr_text(stacks, frame_type);
    bool is_c = text_equals(name, TEXT("C++")) || text_equals(name, TEXT("Kernel")) ||
                (stacks->has_c_frames && text_equals(name, TEXT("Native")));
    constant->is_java = is_c ? JFR_NO : JFR_YES;
  }
  return constant->is_java == JFR_YES;
}

static uint32_t make_frame(JfrStacks *stacks, uint32_t method, int32_t line, bool is_java_frame) {
  Builder *builder = stacks->builder;
  Symbol symbol = {.line = line};
  uint32_t mapping = 0;
  if (is_java_frame) symbol.name = stacks->chunk->constants.items[method].java_name;
  if (!symbol.name) {
    JfrRecord record;
    read_constant(stacks, method, &record);
    Text class = stored_class_name(stacks, jfr_constant(stacks->chunk, &record, JFR_TYPE));
    // What stands for the class of a C function is its library.
    if (!is_java_frame)
      mapping = builder_mapping(builder, (Mapping){.name = unless_empty(stacks, class)});
    spell_class(stacks, is_java_frame ? class : TEXT(""));
    Text own_name = text_in(stacks, &record, JFR_NAME);
    if (stacks->name.size && own_name.size) buffer_append_char(&stacks->name, '.');
    buffer_append(&stacks->name, own_name);
    symbol.name = unless_empty(stacks, buffer_text(&stacks->name));
    if (is_java_frame) stacks->chunk->constants.items[method].java_name = symbol.name;
  }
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

static uint32_t frame_of(JfrStacks *stacks, const JfrRecord *record) {
  int32_t line = (int32_t)jfr_integer(record, JFR_LINE_NUMBER, 0);
  return find_frame(stacks, record, line > 0 ? line : 0);
}

// ---- Stacks.

// A bit in each byte that ends a number.
static inline uint64_t number_ends(uint64_t word) { return ~word & 0x8080808080808080U; }

// The size of so many numbers, and their bytes in *words. 0 unless they fit there, and none has
// nine bytes.
static inline size_t peek_numbers(Text bytes, uint32_t count, JfrWords *words) {
  if (bytes.size < sizeof *words) return 0;
  uint64_t low = word_at(bytes, 0), high = word_at(bytes, 1), ends = number_ends(low);
  if (!ends) return 0;
  size_t begun = (size_t)__builtin_clzll(ends) / 8; // bytes of a number that goes on in `high`
  for (; ends && count > 1; count--) ends &= ends - 1;
  if (ends) {
    *words = (JfrWords){low & (ends ^ (ends - 1)), 0};
    return (size_t)__builtin_ctzll(ends) / 8 + 1;
  }
  ends = number_ends(high);
  if (!ends || begun + (size_t)__builtin_ctzll(ends) / 8 >= 8) return 0;
  for (; count > 1; count--) ends &= ends - 1;
  *words = (JfrWords){low, high & (ends ^ (ends - 1))};
  return ends ? sizeof low + (size_t)__builtin_ctzll(ends) / 8 + 1 : 0;
}

// Stacks repeat a few frames very often, so those are known by their bytes.
static inline uint32_t take_frame(JfrStacks *stacks, uint32_t type, Text *bytes) {
  const JfrTypes *types = &stacks->chunk->types;
  const JfrType *layout = &types->types.items[type];
  JfrWords words = {0};
  size_t size = layout->is_all_numbers ? peek_numbers(*bytes, layout->field_count, &words) : 0;
  size_t hash = (size_t)((words.low + (words.high << 20)) * 0x9e3779b97f4a7c15U >> 44);
  JfrRecentFrame *recent = &stacks->recent_frames[hash & (stacks->recent_count - 1)];
  if (size && recent->frame && recent->words.low == words.low && recent->words.high == words.high &&
      recent->type == type) {
    *bytes = text_from(*bytes, size);
    return recent->frame - 1;
  }
  JfrRecord record;
  *bytes = jfr_read_any_record(types, type, JFR_UNUSED, *bytes, &record).rest;
  uint32_t frame = frame_of(stacks, &record);
  if (size) *recent = (JfrRecentFrame){words, type, frame + 1};
  return frame;
}

static uint32_t pooled_frame(JfrStacks *stacks, uint32_t type, uint64_t id) {
  uint32_t constant = int_map_get(&stacks->chunk->pools[type], id);
  if (constant == NONE) {
    task_fail(stacks->chunk->task, "a frame of its stack is missing");
    return NONE;
  }
  JfrRecord record;
  read_constant(stacks, constant, &record);
  return frame_of(stacks, &record);
}

// Appends the frames to `paths`. The file has the innermost first.
static bool read_frames(JfrStacks *stacks, JfrField frames, Fields bytes) {
  Task *task = stacks->chunk->task;
  uint64_t count = jfr_number(&bytes);
  if (count > LIMIT_STACK_DEPTH)
    return task_fail(task, "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
  size_t first = stacks->paths.count, end = first + (size_t)count;
  if (!VECTOR_RESERVE(task, &stacks->paths, end)) return false;
  for (size_t i = end; i-- > first;)
    stacks->paths.items[i] = frames.encoding == JFR_STRUCT
                                 ? take_frame(stacks, frames.type, &bytes.rest)
                                 : pooled_frame(stacks, frames.type, jfr_number(&bytes));
  stacks->paths.count = end;
  return task_tick(task, (size_t)count);
}

// Marks a stack that was wanted and has none: so far, or because it is empty.
#define NO_CALLSITE (NONE - 1)

bool jfr_stacks_want(JfrStacks *stacks, uint32_t stack) {
  JfrChunk *chunk = stacks->chunk;
  if (chunk->constants.items[stack].callsite != NONE) return true;
  chunk->constants.items[stack].callsite = NO_CALLSITE;
  JfrRecord record;
  record.values[JFR_TRUNCATED].number = false; // in case it follows the frames
  Fields bytes = jfr_read_constant(chunk, stack, JFR_FRAMES, &record);
  JfrField frames = record.type->by_role[JFR_FRAMES];
  if (!frames.is_array || (frames.encoding != JFR_STRUCT && frames.encoding != JFR_REFERENCE))
    return task_fail(chunk->task, "its stack has no list of frames");
  stacks->truncated_stacks += jfr_integer(&record, JFR_TRUNCATED, false) != 0;
  if (!read_frames(stacks, frames, bytes)) return false;
  stacks->waiting[stacks->waiting_count] = stack;
  stacks->path_ends[stacks->waiting_count++] = (uint32_t)stacks->paths.count;
  return stacks->waiting_count < TRIE_PATH_BATCH || jfr_stacks_flush(stacks);
}

void jfr_stacks_prefetch(const JfrStacks *stacks, uint32_t stack) {
  enum { CACHE_LINE = 64, USUAL_BYTES = 384 };
  Text bytes = text_from(stacks->chunk->bytes, stacks->chunk->constants.items[stack].offset);
  for (size_t at = 0; at < USUAL_BYTES && at < bytes.size; at += CACHE_LINE)
    __builtin_prefetch(bytes.data + at);
}

bool jfr_stacks_flush(JfrStacks *stacks) {
  Builder *builder = stacks->builder;
  uint32_t leaves[TRIE_PATH_BATCH];
  size_t count = stacks->waiting_count;
  stacks->waiting_count = stacks->paths.count = 0;
  if (!task_ok(builder->task) ||
      !trie_add_paths(builder->task, &builder->profile->callsites, stacks->paths.items,
                      stacks->path_ends, count, leaves))
    return false;
  for (size_t i = 0; i < count; i++)
    if (leaves[i] != NONE) stacks->chunk->constants.items[stacks->waiting[i]].callsite = leaves[i];
  return true;
}

uint32_t jfr_callsite(const JfrStacks *stacks, uint32_t stack) {
  uint32_t callsite = stacks->chunk->constants.items[stack].callsite;
  return callsite == NO_CALLSITE ? NONE : callsite;
}
