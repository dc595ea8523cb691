// Output that grows. After a failure appends do nothing: check the task once, at the end.
#pragma once

#include "base/memory.h"
#include "base/text.h"

// Start with `{.task = task}`. Holds at most LIMIT_OUTPUT_BYTES.
typedef struct {
  Task *task;
  char *data;
  size_t size, capacity;
} Buffer;

bool buffer_grow(Buffer *buffer, size_t more);

// Room for `more` bytes, or NULL. The caller adds what it wrote to `size`.
static inline char *buffer_reserve(Buffer *buffer, size_t more) {
  bool fits = more < buffer->capacity - buffer->size || buffer_grow(buffer, more);
  return fits ? buffer->data + buffer->size : NULL;
}

static inline void buffer_append(Buffer *buffer, Text text) {
  char *room = text.size ? buffer_reserve(buffer, text.size) : NULL;
  if (!room) return;
  memcpy(room, text.data, text.size);
  buffer->size += text.size;
}

static inline void buffer_append_char(Buffer *buffer, char c) {
  buffer_append(buffer, (Text){&c, 1});
}
static inline void buffer_append_string(Buffer *buffer, const char *string) {
  buffer_append(buffer, text_of(string));
}
static inline Text buffer_text(const Buffer *buffer) {
  return (Text){buffer->data ? buffer->data : "", buffer->size};
}

// Not for reals, whose point follows the host's locale: use buffer_append_decimal.
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
// digits / 10^decimals, with no trailing zero after the point.
void buffer_append_decimal(Buffer *buffer, int64_t digits, unsigned decimals);
static inline void buffer_append_integer(Buffer *buffer, int64_t value) {
  buffer_append_decimal(buffer, value, 0);
}
// Two lower-case digits for each byte.
void buffer_append_hex(Buffer *buffer, Text bytes);
// Bytes that are not UTF-8 become U+FFFD.
void buffer_append_valid(Buffer *buffer, Text text);
// A quoted JSON string. Bytes that are not UTF-8 become U+FFFD.
void buffer_append_json(Buffer *buffer, Text text);
// Text that is safe on a terminal: control characters and broken UTF-8 become U+FFFD.
void buffer_append_printable(Buffer *buffer, Text text);

// The contents with a NUL after them, or NULL once the task has failed.
const char *buffer_string(Buffer *buffer);
void buffer_free(Buffer *buffer);
