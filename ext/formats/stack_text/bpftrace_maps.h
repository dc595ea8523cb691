// bpftrace's maps, which its text and its JSON both fill. An entry is opened, is given its keys and
// the frames of its stacks in their order, and is closed with its value.
#pragma once

#include "base/buffer.h"
#include "formats/stack_text/dialect.h"
#include "formats/stack_text/repeats.h"

typedef struct {
  StackText *text;
  Pool metric_names;       // an id, less one, is the index of the map's series
  VECTOR(Repeats) repeats; // by series
  Pool passed_over;        // maps that were noted as unusable
  Buffer name;             // of the open entry's map
  uint32_t root;           // the callsite of its other keys, or NONE
  uint64_t hash;           // of its keys and frames
} Maps;

#define WITHOUT_STACK "has an entry without a stack"
#define WITHOUT_NUMBER "has no single number for a stack; fill it with count() or sum()"

Maps maps_start(StackText *text);
// Frees the maps, and fails if they had nothing to use.
bool maps_finish(Maps *maps);

// The name lacks its `@`.
void maps_open_entry(Maps *maps, Text name);
// Keys that are no stacks, with commas around them.
void maps_add_keys(Maps *maps, Text keys);
void maps_add_frame(Maps *maps, Text frame);
// `line` is for problems, and may be NO_NUMBER.
void maps_close_entry(Maps *maps, int64_t line, int64_t count);
// Scripts leave their working maps behind, with any number of entries, so each is noted once.
void maps_pass_over(Maps *maps, int64_t line, const char *why);

// A stack of no frames may be printed as nothing, so that only an empty key shows it.
bool keys_have_empty_stack(Text keys);
