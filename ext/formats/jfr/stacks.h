// From a chunk's constants to the profile's callsites, threads and labels.
#pragma once

#include "formats/jfr/chunk.h"
#include "model/builder.h"

// A frame as the file has it, and what it became.
typedef struct {
  uint64_t method_id, type_id;
  int32_t line;
  uint32_t frame; // plus one; 0 in a free slot
} JfrRecentFrame;

// Start with `builder` and `chunk` set.
typedef struct {
  Builder *builder;
  JfrChunk *chunk;
  bool has_c_frames; // the frame type `Native` means C, and not a native method of Java
  JfrRecentFrame *recent_frames;
  size_t recent_count;
  IntMap frames; // by method, line and whether it is Java
  Indices path;
  Buffer text, name;
  int64_t truncated_stacks, unknown_methods; // in the whole file
} JfrStacks;

// Call after loading each chunk.
bool jfr_stacks_start_chunk(JfrStacks *stacks);
void jfr_stacks_free(JfrStacks *stacks);

// NONE for a stack of no frames, and on failure.
uint32_t jfr_callsite(JfrStacks *stacks, uint32_t stack);
// These take NONE too.
uint32_t jfr_thread(JfrStacks *stacks, uint32_t thread, uint32_t process);
// As in Java's source: `java.lang.String`, `byte[]`. NO_STRING if it has no name.
StringId jfr_class_name(JfrStacks *stacks, uint32_t class);
// Valid until the next call of any of these.
Text jfr_text(JfrStacks *stacks, uint32_t constant);
