// From a chunk's constants to the profile's callsites, threads and labels.
#pragma once

#include "formats/jfr/chunk.h"
#include "model/builder.h"

// Up to 16 bytes, and then zeros.
typedef struct {
  uint64_t low, high;
} JfrWords;

// The bytes of a frame, and what it became.
typedef struct {
  JfrWords words;
  uint32_t type;
  uint32_t frame; // plus one; 0 in a free slot
} JfrRecentFrame;

// Start with `builder` set.
typedef struct {
  Builder *builder;
  JfrChunk *chunk;
  bool has_c_frames; // the frame type `Native` means C, and not a native method of Java
  JfrRecentFrame *recent_frames;
  size_t recent_count;
  IntMap frames; // by method, line and whether it is Java
  // Stacks are added many at a time, as their waits for memory then overlap.
  Indices paths;
  uint32_t waiting[TRIE_PATH_BATCH], path_ends[TRIE_PATH_BATCH];
  size_t waiting_count;
  Buffer text, name;
  int64_t truncated_stacks, unknown_methods; // in the whole file
} JfrStacks;

bool jfr_stacks_start_chunk(JfrStacks *stacks, JfrChunk *chunk);
void jfr_stacks_free(JfrStacks *stacks);

// A stack has its callsite once it was wanted, and all were flushed. That is NONE without frames.
bool jfr_stacks_want(JfrStacks *stacks, uint32_t stack);
// Starts to fetch the bytes of a stack that will soon be wanted.
void jfr_stacks_prefetch(const JfrStacks *stacks, uint32_t stack);
bool jfr_stacks_flush(JfrStacks *stacks);
uint32_t jfr_callsite(const JfrStacks *stacks, uint32_t stack);

// These take NONE too.
uint32_t jfr_thread(JfrStacks *stacks, uint32_t thread, uint32_t process);
// As in Java's source: `java.lang.String`, `byte[]`. NO_STRING if it has no name.
StringId jfr_class_name(JfrStacks *stacks, uint32_t class);
// Valid until the next call of any of these.
Text jfr_text(JfrStacks *stacks, uint32_t constant);
