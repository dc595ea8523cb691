// Protocol buffers' wire format. Reading never passes the end of the text that it is given, and
// damage fails the task; the caller adds the offset.
#pragma once

#include "base/buffer.h"
#include "io/input.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { MOST_VARINT_BYTES = 10 };

// A tag is a field's number and wire type. Switching on it passes over fields of another type.
#define VARINT_TAG(number) ((uint32_t)(number) << 3 | WIRE_VARINT)
#define BYTES_TAG(number) ((uint32_t)(number) << 3 | WIRE_BYTES)

// Inlined, a loop over fields keeps them in registers.
#define PROTO_INLINE static inline __attribute__((always_inline))

typedef struct {
  uint32_t tag;
  uint64_t value; // of a number; else the size of `bytes`
  Text bytes;     // the payload, or a number as it was encoded
} ProtoField;

static inline uint32_t proto_number(const ProtoField *field) { return field->tag >> 3; }

// Takes a varint off *rest. False, with no error, if there is no whole one.
PROTO_INLINE bool proto_take_varint(Text *rest, uint64_t *value) {
  if (rest->size && !(rest->data[0] & 0x80)) {
    *value = (unsigned char)rest->data[0];
    *rest = (Text){rest->data + 1, rest->size - 1};
    return true;
  }
  uint64_t sum = 0;
  for (size_t i = 0; i < rest->size && i < MOST_VARINT_BYTES; i++) {
    unsigned char byte = (unsigned char)rest->data[i];
    sum |= (uint64_t)(byte & 0x7f) << (7 * i);
    if (byte & 0x80) continue;
    *rest = (Text){rest->data + i + 1, rest->size - i - 1};
    *value = sum;
    return true;
  }
  return false;
}

typedef enum { PROTO_FIELD, PROTO_END, PROTO_CUT_OFF, PROTO_DAMAGED } ProtoStatus;

static inline ProtoStatus proto_varint_fault(Text rest) {
  return rest.size < MOST_VARINT_BYTES ? PROTO_CUT_OFF : PROTO_DAMAGED;
}

// Takes a field off *rest, and reports no error. A field that is cut off is left there, and *field
// has as much of it as there is: a tag of 0 if not even that.
PROTO_INLINE ProtoStatus proto_take_field(Text *rest, ProtoField *field) {
  Text ahead = *rest;
  uint64_t tag = 0, size = 0;
  *field = (ProtoField){0};
  if (!ahead.size) return PROTO_END;
  if (!proto_take_varint(&ahead, &tag)) return proto_varint_fault(ahead);
  if (tag >> 3 == 0 || tag > UINT32_MAX) return PROTO_DAMAGED;
  field->tag = (uint32_t)tag;
  switch (tag & 7) {
  case WIRE_VARINT:
    field->bytes = ahead;
    if (!proto_take_varint(&ahead, &field->value)) return proto_varint_fault(ahead);
    field->bytes.size -= ahead.size;
    *rest = ahead;
    return PROTO_FIELD;
  case WIRE_BYTES:
    if (!proto_take_varint(&ahead, &size)) return proto_varint_fault(ahead);
    field->value = size;
    break;
  case WIRE_FIXED32:
  case WIRE_FIXED64:
    size = (tag & 7) == WIRE_FIXED32 ? 4 : 8;
    for (size_t i = 0; i < size && i < ahead.size; i++)
      field->value |= (uint64_t)(unsigned char)ahead.data[i] << (8 * i);
    break;
  default: return PROTO_DAMAGED;
  }
  field->bytes = ahead;
  if (size > ahead.size) return PROTO_CUT_OFF;
  field->bytes.size = (size_t)size;
  *rest = text_from(ahead, (size_t)size);
  return PROTO_FIELD;
}

bool proto_fail(Task *task, ProtoStatus status);

// The next field of a whole message. False at its end, or after failing the task.
PROTO_INLINE bool proto_next(Task *task, Text *message, ProtoField *field) {
  ProtoStatus status = proto_take_field(message, field);
  if (status == PROTO_FIELD) return task_tick(task, 1);
  if (status != PROTO_END) proto_fail(task, status);
  return false;
}

// The next number of a repeated field, packed or not: start with *numbers = field.bytes.
bool proto_next_number(Task *task, Text *numbers, uint64_t *value);

// Reads a message whose fields 1 to count - 1 are varints into `values`, by number. Absent ones
// are 0, and higher ones are passed over.
bool proto_read_numbers(Task *task, Text message, uint64_t *values, size_t count);

// The same for a message of any fields. An absent one has a tag of 0; a repeated one, its last.
bool proto_read_fields(Task *task, Text message, ProtoField *fields, size_t count);

// Walks the numbers of one repeated field, packed or not. Start with `message` and `number` set.
typedef struct {
  Text message;
  uint32_t number;
  Text packed;
} ProtoNumbers;
bool proto_numbers_next(Task *task, ProtoNumbers *numbers, uint64_t *value);

// The next field of a stream, valid until the input is read again. Only PROTO_DAMAGED fails the
// task. The input moves only past a whole field.
ProtoStatus proto_stream_next(Input *input, ProtoField *field);

// ---- Writing.

static inline size_t proto_varint_size(uint64_t value) {
  return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

// Returns the end of what it wrote.
static inline char *proto_encode_varint(char *into, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *into++ = (char)(value | 0x80);
  *into++ = (char)value;
  return into;
}

void proto_put_varint(Buffer *out, uint64_t value);
// Leaves out a zero, which is what an absent field means.
void proto_put_number(Buffer *out, uint32_t number, uint64_t value);
void proto_put_bytes(Buffer *out, uint32_t number, Text bytes);
// A message, in the form that proto_read_numbers gives.
void proto_put_numbers(Buffer *out, uint32_t number, const uint64_t *values, size_t count);
