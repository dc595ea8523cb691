// Borrowed runs of bytes, and numbers read from them. Nothing here depends on the locale.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  const char *data;
  size_t size;
} Text;

#define TEXT(literal) ((Text){"" literal, sizeof(literal) - 1})
#define BYTES_OF(object) ((Text){(const char *)&(object), sizeof(object)})
// For "%.*s" in a message: at most the first 100 bytes.
#define TEXT_SHOWN(text)                                                                           \
  (int)((text).size < 100 ? (text).size : 100), (text).data ? (text).data : ""

static inline Text text_of(const char *string) {
  return (Text){string, string ? strlen(string) : 0};
}
static inline Text text_head(Text text, size_t size) { return (Text){text.data, size}; }
static inline Text text_from(Text text, size_t start) {
  return start ? (Text){text.data + start, text.size - start} : text;
}
static inline bool text_starts_with(Text text, Text prefix) {
  return text.size >= prefix.size &&
         (!prefix.size || memcmp(text.data, prefix.data, prefix.size) == 0);
}
// Removes the prefix if the text has it.
static inline bool text_take_prefix(Text *text, Text prefix) {
  if (!text_starts_with(*text, prefix)) return false;
  *text = text_from(*text, prefix.size);
  return true;
}
static inline bool text_ends_with(Text text, Text suffix) {
  return text.size >= suffix.size &&
         text_starts_with(text_from(text, text.size - suffix.size), suffix);
}
static inline bool text_equals(Text a, Text b) {
  return a.size == b.size && text_starts_with(a, b);
}
static inline bool char_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool char_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline Text text_trim(Text text) {
  while (text.size && char_is_space(text.data[0])) text = text_from(text, 1);
  while (text.size && char_is_space(text.data[text.size - 1])) text.size--;
  return text;
}

// Byte order, shorter first.
int text_compare(Text a, Text b);
bool text_contains(Text text, Text part);
// Cuts *rest at the first separator, and returns what came before it: all, if there is none.
Text text_split(Text *rest, char separator);
// The offset just past the last `separator`, or 0 if there is none.
static inline size_t text_past_last(Text text, char separator) {
  while (text.size && text.data[text.size - 1] != separator) text.size--;
  return text.size;
}
// What follows the last slash.
Text text_file_name(Text path);
// The length of the well-formed UTF-8 character that starts a non-empty text, else 0.
size_t text_character(Text text, uint32_t *code_point);
// The length of the longest start of the text that is well-formed UTF-8.
size_t text_valid_size(Text text);

// Each reads the whole text, and is false for anything else or for a value out of range.
bool text_to_integer(Text text, int64_t *value);
bool text_to_hex(Text text, uint64_t *value); // with or without 0x
// "-1.25", "1e-3": gives digits / 10^decimals, with no trailing zero, rounded to
// LIMIT_DECIMALS or to as many as fit. A number that this would round to 0 gives 1 or -1 with one
// decimal more, so that it is neither taken for an integer nor lost unseen.
bool text_to_decimal(Text text, int64_t *digits, unsigned *decimals);
// The same number times 10^shift, rounded half away from zero: seconds to nanoseconds with 9.
bool text_to_scaled(Text text, unsigned shift, int64_t *value);

// 10^exponent, up to 18.
int64_t power_of_ten(unsigned exponent);
