#include "io/protobuf.h"

#include <inttypes.h>

#include "base/bounds.h"

bool proto_fail(Task *task, ProtoStatus status) {
  return task_fail(task, status == PROTO_CUT_OFF ? "a field runs past the end of its message"
                                                 : "a field is malformed");
}

bool proto_next_number(Task *task, Text *numbers, uint64_t *value) {
  if (!numbers->size) return false;
  return proto_take_varint(numbers, value) ? task_tick(task, 1)
                                           : task_fail(task, "a number is malformed");
}

bool proto_read_numbers(Task *task, Text message, uint64_t *values, size_t count) {
  memset(values, 0, count * sizeof *values);
  for (ProtoField field; proto_next(task, &message, &field);) {
    uint32_t number = proto_number(&field);
    if (number >= count) continue;
    if (field.tag != VARINT_TAG(number))
      return task_fail(task, "field %" PRIu32 " of a message should be a number", number);
    values[number] = field.value;
  }
  return task_ok(task);
}

bool proto_read_fields(Task *task, Text message, ProtoField *fields, size_t count) {
  memset(fields, 0, count * sizeof *fields);
  for (ProtoField field; proto_next(task, &message, &field);)
    if (proto_number(&field) < count) fields[proto_number(&field)] = field;
  return task_ok(task);
}

bool proto_numbers_next(Task *task, ProtoNumbers *numbers, uint64_t *value) {
  for (ProtoField field; !numbers->packed.size && proto_next(task, &numbers->message, &field);)
    if (field.tag == VARINT_TAG(numbers->number) || field.tag == BYTES_TAG(numbers->number))
      numbers->packed = field.bytes;
  return proto_next_number(task, &numbers->packed, value);
}

ProtoStatus proto_stream_next(Input *input, ProtoField *field) {
  Task *task = input->task;
  Text ahead = input_peek(input, 2 * MOST_VARINT_BYTES), rest = ahead;
  ProtoStatus status = proto_take_field(&rest, field);
  if (field->bytes.data && (field->tag & 7) == WIRE_BYTES && field->value > LIMIT_MESSAGE_BYTES) {
    task_fail(task, "a field claims %" PRIu64 " bytes, past the limit of %zu MiB", field->value,
              LIMIT_MESSAGE_BYTES >> 20);
  } else if (status == PROTO_CUT_OFF && field->bytes.data && (field->tag & 7) == WIRE_BYTES) {
    size_t header = (size_t)(field->bytes.data - ahead.data);
    ahead = rest = input_peek(input, header + (size_t)field->value);
    status = proto_take_field(&rest, field);
  }
  if (status == PROTO_DAMAGED) proto_fail(task, status);
  if (!task_tick(task, 1)) return PROTO_DAMAGED;
  input_skip(input, ahead.size - rest.size);
  return status;
}

void proto_put_varint(Buffer *out, uint64_t value) {
  char *room = buffer_reserve(out, MOST_VARINT_BYTES);
  if (room) out->size += (size_t)(proto_encode_varint(room, value) - room);
}

void proto_put_number(Buffer *out, uint32_t number, uint64_t value) {
  if (!value) return;
  proto_put_varint(out, VARINT_TAG(number));
  proto_put_varint(out, value);
}

void proto_put_bytes(Buffer *out, uint32_t number, Text bytes) {
  proto_put_varint(out, BYTES_TAG(number));
  proto_put_varint(out, bytes.size);
  buffer_append(out, bytes);
}

void proto_put_numbers(Buffer *out, uint32_t number, const uint64_t *values, size_t count) {
  size_t size = 0;
  for (uint32_t i = 1; i < count; i++)
    if (values[i]) size += proto_varint_size(VARINT_TAG(i)) + proto_varint_size(values[i]);
  proto_put_varint(out, BYTES_TAG(number));
  proto_put_varint(out, size);
  for (uint32_t i = 1; i < count; i++) proto_put_number(out, i, values[i]);
}
