#include "formats/jfr/wire.h"

JfrString jfr_string(Fields *fields) {
  JfrString string = {.form = (JfrStringForm)fields_number(fields, 1)};
  switch (string.form) {
  case JFR_STRING_NULL:
  case JFR_STRING_EMPTY: break;
  case JFR_STRING_POOLED: string.id = jfr_number(fields); break;
  case JFR_STRING_UTF8:
  case JFR_STRING_LATIN1: string.encoded = fields_bytes(fields, jfr_number(fields)); break;
  case JFR_STRING_UTF16: {
    uint64_t count = jfr_number(fields);
    string.encoded = fields->rest;
    for (; count && !fields->overran; count--) jfr_number(fields);
    string.encoded.size -= fields->rest.size;
    break;
  }
  default: *fields = (Fields){TEXT(""), true};
  }
  return fields->overran ? (JfrString){0} : string;
}

static void append_character(Buffer *out, uint32_t code) {
  static const unsigned char LEADS[] = {0, 0xc0, 0xe0, 0xf0};
  unsigned more = (unsigned)((code >= 0x80) + (code >= 0x800) + (code >= 0x10000));
  buffer_append_char(out, (char)(LEADS[more] | code >> 6 * more));
  while (more--) buffer_append_char(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

static bool is_surrogate(uint32_t unit) { return unit >= 0xd800 && unit < 0xe000; }

static bool are_a_pair(uint32_t high, uint32_t low) {
  return high >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10;
}

static uint32_t join_pair(uint32_t high, uint32_t low) {
  return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static void append_utf16(Buffer *out, Text encoded) {
  for (Fields units = {.rest = encoded}; units.rest.size;) {
    uint32_t unit = (uint16_t)jfr_number(&units);
    if (is_surrogate(unit)) {
      Fields ahead = units;
      uint32_t low = (uint16_t)jfr_number(&ahead);
      if (are_a_pair(unit, low)) units = ahead;
      unit = are_a_pair(unit, low) ? join_pair(unit, low) : 0xfffd;
    }
    append_character(out, unit);
  }
}

static uint32_t three_byte_unit(const char *bytes) {
  return (uint32_t)((bytes[0] & 0x0f) << 12 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f));
}

// The JVM writes a character above U+FFFF as two surrogates, of three bytes each.
static void append_java_utf8(Buffer *out, Text rest) {
  while (rest.size) {
    size_t size = text_valid_size(rest);
    if (size) {
      buffer_append(out, text_head(rest, size));
    } else if (rest.size >= 6 && rest.data[0] == '\xed' && rest.data[3] == '\xed' &&
               are_a_pair(three_byte_unit(rest.data), three_byte_unit(rest.data + 3))) {
      append_character(out, join_pair(three_byte_unit(rest.data), three_byte_unit(rest.data + 3)));
      size = 6;
    } else {
      append_character(out, 0xfffd);
      size = 1;
    }
    rest = text_from(rest, size);
  }
}

void jfr_append_string(Buffer *out, JfrString string) {
  if (string.form == JFR_STRING_UTF8) append_java_utf8(out, string.encoded);
  if (string.form == JFR_STRING_UTF16) append_utf16(out, string.encoded);
  for (size_t i = 0; string.form == JFR_STRING_LATIN1 && i < string.encoded.size; i++)
    append_character(out, (unsigned char)string.encoded.data[i]);
}
