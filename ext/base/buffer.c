#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/bounds.h"

#define REPLACEMENT_CHARACTER TEXT("\xef\xbf\xbd")

enum { LARGE_BYTES = 32 << 20 };

bool buffer_grow(Buffer *buffer, size_t more) {
  if (!task_ok(buffer->task)) return false;
  if (more > LIMIT_OUTPUT_BYTES - buffer->size)
    return task_fail(buffer->task, "the output exceeds the limit of %zu bytes", LIMIT_OUTPUT_BYTES);
  // Large output grows in smaller steps with a poll at each, so no writer has to count its bytes.
  bool is_large = buffer->capacity >= LARGE_BYTES;
  if (is_large && !task_poll(buffer->task)) return false;
  size_t capacity = buffer->capacity + (is_large ? buffer->capacity / 8 : buffer->capacity + 64);
  if (capacity > LIMIT_OUTPUT_BYTES) capacity = LIMIT_OUTPUT_BYTES;
  if (capacity <= buffer->size + more) capacity = buffer->size + more + 1;
  if (!memory_resize(buffer->task, &buffer->data, capacity, 1)) return false;
  buffer->capacity = capacity;
  return true;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *room = size > 0 ? buffer_reserve(buffer, (size_t)size) : NULL;
  if (!room) return;
  va_start(arguments, format);
  buffer->size += (size_t)vsnprintf(room, (size_t)size + 1, format, arguments);
  va_end(arguments);
}

void buffer_append_decimal(Buffer *buffer, int64_t digits, unsigned decimals) {
  uint64_t rest = digits < 0 ? 0 - (uint64_t)digits : (uint64_t)digits;
  for (; decimals && rest % 10 == 0; decimals--) rest /= 10;
  char written[48];
  size_t start = sizeof written;
  for (unsigned place = 0; rest || place <= decimals; place++, rest /= 10) {
    if (place && place == decimals) written[--start] = '.';
    written[--start] = (char)('0' + rest % 10);
  }
  if (digits < 0) written[--start] = '-';
  buffer_append(buffer, (Text){written + start, sizeof written - start});
}

void buffer_append_hex(Buffer *buffer, Text bytes) {
  for (size_t i = 0; i < bytes.size; i++) {
    buffer_append_char(buffer, "0123456789abcdef"[(unsigned char)bytes.data[i] >> 4]);
    buffer_append_char(buffer, "0123456789abcdef"[bytes.data[i] & 15]);
  }
}

void buffer_append_valid(Buffer *buffer, Text text) {
  while (text.size) {
    size_t size = text_valid_size(text);
    buffer_append(buffer, size ? text_head(text, size) : REPLACEMENT_CHARACTER);
    text = text_from(text, size ? size : 1);
  }
}

void buffer_append_json(Buffer *buffer, Text text) {
  buffer_append_char(buffer, '"');
  while (text.size) {
    uint32_t c = 0;
    size_t size = text_character(text, &c);
    if (size && (c == '"' || c == '\\')) buffer_append_char(buffer, '\\');
    if (size && c < 0x20)
      buffer_printf(buffer, "\\u%04x", c);
    else
      buffer_append(buffer, size ? text_head(text, size) : REPLACEMENT_CHARACTER);
    text = text_from(text, size ? size : 1);
  }
  buffer_append_char(buffer, '"');
}

void buffer_append_printable(Buffer *buffer, Text text) {
  while (text.size) {
    uint32_t c = 0;
    size_t size = text_character(text, &c);
    bool printable = size && c >= 0x20 && (c < 0x7f || c >= 0xa0);
    buffer_append(buffer, printable ? text_head(text, size) : REPLACEMENT_CHARACTER);
    text = text_from(text, size ? size : 1);
  }
}

const char *buffer_string(Buffer *buffer) {
  char *end = buffer_reserve(buffer, 0);
  if (!end || !task_ok(buffer->task)) return NULL;
  *end = '\0';
  return buffer->data;
}

void buffer_free(Buffer *buffer) {
  memory_free(buffer->data);
  *buffer = (Buffer){.task = buffer->task};
}
