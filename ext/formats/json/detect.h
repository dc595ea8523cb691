// Tells the JSON formats apart by their keys, in whatever order those come.
#pragma once

#include "formats/format.h"

typedef enum {
  DIALECT_NONE,
  DIALECT_CPUPROFILE,
  DIALECT_HEAPPROFILE,
  DIALECT_SPEEDSCOPE,
  DIALECT_TRACE_EVENTS
} JsonDialect;

Probe json_probe(Text start, bool is_all, JsonDialect dialect);

// Whether a profile may stand under this key, as it does in the DevTools protocol's replies.
static inline bool key_is_wrapper(Text key) {
  return text_equals(key, TEXT("result")) || text_equals(key, TEXT("profile")) ||
         text_equals(key, TEXT("params"));
}
