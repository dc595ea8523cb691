// A JFR file is a run of chunks. Each has all the types and constants that its events refer to.
#pragma once

#include "formats/jfr/types.h"

#define JFR_SIGNATURE TEXT("FLR\0")
enum { JFR_HEADER_BYTES = 68 };

typedef struct {
  unsigned major, minor;
  uint64_t size, constants_at, metadata_at;
  int64_t start_ns, duration_ns, start_ticks, ticks_per_second;
  bool is_open; // the JVM was still writing to it, and `size` is as of its last flush
} JfrHeader;

JfrHeader jfr_header(Text start);

typedef enum { JFR_NOT_KNOWN, JFR_NO, JFR_YES } JfrAnswer;

// A thread, stack, method, class or string. Many are never used, so they are read when they are.
typedef struct {
  uint32_t type, offset;
  // What stacks.c has made of it. Not a union, as a damaged file can use one constant in two ways.
  uint32_t callsite;  // of a stack; NONE until that is wanted
  StringId java_name; // of a method
  JfrAnswer is_java;  // of a type of frame
} JfrConstant;

// Start zeroed.
typedef struct {
  Task *task;
  JfrHeader header;
  Text bytes;
  uint64_t offset; // in the file
  double ns_per_tick;
  JfrTypes types;
  Buffer metadata; // what the types were read from; most chunks repeat it
  IntMap *pools;   // by type: its constants by id
  VECTOR(JfrConstant) constants;
  uint32_t string_type;
  uint64_t bytes_read; // see jfr_count_work
} JfrChunk;

// Once the first four fields are set, reads the types and finds the constants, in place of those of
// the chunk before.
bool jfr_chunk_load(JfrChunk *chunk);
void jfr_chunk_free(JfrChunk *chunk);

// Makes a constant of a value that was written in place. NONE for a number or an array.
uint32_t jfr_constant_in_place(JfrChunk *chunk, JfrField field, const char *start);

// The constant that a field holds or refers to. NONE for null, and if there is no such field.
static inline uint32_t jfr_constant(JfrChunk *chunk, const JfrRecord *record, JfrRole role) {
  JfrField field = record->type->by_role[role];
  if (field.encoding < JFR_REFERENCE || field.is_array) return NONE;
  return field.encoding == JFR_REFERENCE
             ? int_map_get(&chunk->pools[field.type], record->values[role].number)
             : jfr_constant_in_place(chunk, field, record->values[role].start);
}

// As jfr_read_any_record, and gives the bytes that follow.
Fields jfr_read_constant(const JfrChunk *chunk, uint32_t constant, JfrRole last, JfrRecord *record);

// Counts bytes of constants that were read, and fails past a limit. Many methods can share one long
// class name, and each spells it out.
bool jfr_count_work(JfrChunk *chunk, size_t size);

// Appends a string, or the one that a symbol or a state wraps. Nothing for NONE.
void jfr_append_text(JfrChunk *chunk, uint32_t constant, Buffer *out);
