// JFR's numbers and strings. As with all Fields, check `overran` once, at the end.
#pragma once

#include "base/buffer.h"
#include "io/fields.h"

// Inlined, a loop over fields keeps them in registers.
#define JFR_INLINE static inline __attribute__((always_inline))

enum { JFR_MOST_NUMBER_BYTES = 9 };

// Seven bits to a byte, lowest first. Unlike in protobuf, a ninth byte has eight and is the last.
// Returns the size, or 0 if there is no whole number.
JFR_INLINE size_t jfr_decode_number(const char *bytes, size_t room, uint64_t *number) {
  *number = 0;
#pragma GCC unroll 9
  for (size_t i = 0; i < JFR_MOST_NUMBER_BYTES; i++) {
    if (i == room) return 0;
    uint64_t byte = (unsigned char)bytes[i];
    bool is_last = byte < 0x80 || i == JFR_MOST_NUMBER_BYTES - 1;
    *number |= (is_last ? byte : byte - 0x80) << 7 * i;
    if (is_last) return i + 1;
  }
  return 0;
}

JFR_INLINE uint64_t jfr_number(Fields *fields) {
  uint64_t number = 0;
  size_t size = fields->rest.size >= JFR_MOST_NUMBER_BYTES // then no byte needs a check
                    ? jfr_decode_number(fields->rest.data, JFR_MOST_NUMBER_BYTES, &number)
                    : jfr_decode_number(fields->rest.data, fields->rest.size, &number);
  if (!size) {
    *fields = (Fields){TEXT(""), true};
    return 0;
  }
  fields->rest = (Text){fields->rest.data + size, fields->rest.size - size};
  return number;
}

typedef enum {
  JFR_STRING_NULL,
  JFR_STRING_EMPTY,
  JFR_STRING_POOLED,
  JFR_STRING_UTF8,
  JFR_STRING_UTF16,
  JFR_STRING_LATIN1
} JfrStringForm;

typedef struct {
  JfrStringForm form;
  uint64_t id; // of a pooled one
  Text encoded;
} JfrString;

// A form that does not exist counts as an overrun.
JfrString jfr_string(Fields *fields);
// Appends it as UTF-8; nothing for a pooled one.
void jfr_append_string(Buffer *out, JfrString string);

// Takes one event off the bytes, and gives its type. *body starts after that. It runs on to the end
// of all the events, as numbers are read faster far from an end: check with jfr_overran.
JFR_INLINE uint64_t jfr_next_event(Text *events, Fields *body) {
  *body = (Fields){.rest = *events};
  uint64_t size = jfr_number(body), type = jfr_number(body);
  if (!size || size > events->size) {
    *body = (Fields){TEXT(""), true};
    size = events->size;
  }
  *events = (Text){events->data + size, events->size - (size_t)size};
  return type;
}

// Whether reading the body has gone past its end, where `events` start.
static inline bool jfr_overran(Fields body, Text events) {
  return body.overran || body.rest.size < events.size;
}

enum { JFR_METADATA_EVENT = 0, JFR_CONSTANTS_EVENT = 1 };
