// The messages that a sequence sends once and then names by id. They are kept as they came, and
// become strings, frames and callsites when a sample first uses them.
#pragma once

#include "formats/id_cache.h"
#include "io/protobuf.h"
#include "model/builder.h"

typedef enum {
  INTERNED_BUILD_ID,
  INTERNED_PATH,
  INTERNED_SOURCE_PATH,
  INTERNED_FUNCTION_NAME,
  INTERNED_MAPPING,
  INTERNED_FRAME,
  INTERNED_CALLSTACK,
  INTERNED_TASK_CONTEXT,
  INTERNED_EXECUTION_CONTEXT,
  INTERNED_COUNTER,
  INTERNED_ASYNC_CONTEXT,
  INTERNED_KINDS
} InternedKind;

typedef struct {
  uint32_t start, size; // in `bytes`
  uint32_t resolved;    // the row of the profile, or NONE until used
  bool is_broken;       // names something that was never sent
} InternedMessage;

// Zeroed, it is empty.
typedef struct {
  Buffer bytes;
  VECTOR(InternedMessage) messages;
  IntMap rows[INTERNED_KINDS]; // by id
  IdCache resolved[INTERNED_KINDS];
} Interning;

// Adds an InternedData message.
bool interning_add_data(Task *task, Interning *interning, Text message);
// Adds a field of a ProfilePacket if it is one of the tables that Android 10 kept there.
bool interning_add_profile_field(Task *task, Interning *interning, const ProtoField *field);

// A message's data is NULL if the id was never sent.
Text interning_message(const Interning *interning, InternedKind kind, uint64_t id);

// The leaf of a callstack. NONE on failure, and with no error if a part of it was never sent.
uint32_t interning_callsite(Builder *builder, Interning *interning, uint64_t id);

// Starts to fetch from memory what interning_callsite will look at first.
static inline __attribute__((always_inline)) void
interning_prefetch_callsite(const Interning *interning, uint64_t id) {
  const IdCache *cache = &interning->resolved[INTERNED_CALLSTACK];
  if (id < cache->count) __builtin_prefetch(&cache->items[id]);
}

// Leaves it empty.
void interning_free(Interning *interning);

// Traces have the empty string for what is not known.
static inline StringId known_string(Builder *builder, Text text) {
  return text.size ? builder_string(builder, text) : NO_STRING;
}
// A function, and where in its source if that is known.
uint32_t frame_with_source(Builder *builder, Symbol symbol, uint32_t mapping, uint64_t address);
// The three fields that a Line and an inline frame share: function, file, line.
Symbol symbol_parse(Builder *builder, Text message);
// A build id as the model has it.
StringId build_id_string(Builder *builder, Text raw);
