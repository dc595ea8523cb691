// JFR's numbers and strings. As with all Fields, check `overran` once, at the end.
#pragma once

#include "base/buffer.h"
#include "io/fields.h"

uint64_t jfr_long_number(Fields *fields);

// Seven bits to a byte, lowest first. Unlike in protobuf, a ninth byte has eight and is the last.
static inline __attribute__((always_inline)) uint64_t jfr_number(Fields *fields) {
  uint64_t word = word_at(fields->rest, 0), ends = ~word & 0x8080808080808080U;
  if (fields->rest.size < sizeof word || !ends) {
    Fields copy = *fields; // so that the caller's can stay in registers
    word = jfr_long_number(&copy);
    *fields = copy;
    return word;
  }
  // Lengths vary too much for a branch on each byte to be predicted.
  size_t size = (size_t)__builtin_ctzll(ends) / 8 + 1;
  fields->rest = (Text){fields->rest.data + size, fields->rest.size - size};
  word &= ends ^ (ends - 1);
  word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
  word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
  return (word & 0x000000000fffffffU) | (word & 0x0fffffff00000000U) >> 4;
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

// Takes one event off the bytes. Gives its type, and *body is what follows that. `overran` is set
// in *body if its size is impossible.
static inline uint64_t jfr_next_event(Text *events, Fields *body) {
  *body = (Fields){.rest = *events};
  uint64_t size = jfr_number(body), type = jfr_number(body);
  size_t taken = events->size - body->rest.size;
  if (body->overran || size < taken || size > events->size) {
    *body = (Fields){TEXT(""), true};
    size = events->size;
  } else {
    body->rest.size = (size_t)size - taken;
  }
  *events = text_from(*events, (size_t)size);
  return type;
}

enum { JFR_METADATA_EVENT = 0, JFR_CONSTANTS_EVENT = 1 };
