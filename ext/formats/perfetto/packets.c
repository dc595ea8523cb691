#include "formats/perfetto/packets.h"

#include "io/fields.h"

// Enough to be worth a thread, and little enough to stay in the processor's cache.
enum { BATCH_PACKETS = 24 << 10, BATCH_BYTES = 1 << 20 };

enum {
  PERF_CPU = 1,
  PERF_PID,
  PERF_TID,
  PERF_CALLSTACK_ID,
  PERF_CPU_MODE,
  PERF_UNWIND_ERROR = 16,
  PERF_RECORDS_LOST,
  PERF_SKIP_REASON,
  PERF_PRODUCER_EVENT
};
enum { SKIPPED_OUT_OF_SCOPE = 4 };

ProtoField lenient_find(Task *task, Text message, uint32_t tag) {
  for (ProtoField field; lenient_next(task, &message, &field);)
    if (field.tag == tag) return field;
  return (ProtoField){0};
}

// ---- Most of a trace is short varints in fields 1 to 15, whose tags are one byte. Those are taken
// a word at a time, with no branch on their number or length for the processor to guess wrongly.

typedef struct {
  uint64_t values[16]; // by field number
  unsigned present;    // a bit for each
} LowFields;

static inline uint64_t low_field(const LowFields *low, unsigned number, uint64_t if_absent) {
  return low->present >> number & 1 ? low->values[number] : if_absent;
}

// The number in a varint's bytes, which must have zeros after them.
static inline uint64_t join_septets(uint64_t word) {
  word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
  word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
  return (word & 0x000000000fffffffU) | (word & 0x0fffffff00000000U) >> 4;
}

// As proto_take_field, but first moves the varints in low fields to *low. Memory may be read up to
// `readable_end`, which is at or beyond the end of the message.
PROTO_INLINE ProtoStatus take_other_field(Text *message, const char *readable_end, LowFields *low,
                                          ProtoField *field) {
  for (;;) {
    while (message->size && readable_end - message->data > 8) {
      unsigned tag = (unsigned char)message->data[0];
      uint64_t word = word_at((Text){message->data + 1, 8}, 0), ends = ~word & 0x8080808080808080U;
      if (tag & 0x87 || !tag || !ends) break;
      size_t size = 2 + (size_t)__builtin_ctzll(ends) / 8;
      if (size > message->size) break;
      low->values[tag >> 3] = join_septets(word & (ends ^ (ends - 1)));
      low->present |= 1U << (tag >> 3);
      *message = (Text){message->data + size, message->size - size};
    }
    ProtoStatus status = proto_take_field(message, field);
    uint32_t number = proto_number(field);
    if (status != PROTO_FIELD || number >= COUNT_OF(low->values) ||
        field->tag != VARINT_TAG(number))
      return status;
    low->values[number] = field->value;
    low->present |= 1U << number;
  }
}

// ---- Samples and packets.

PROTO_INLINE ProtoStatus parse_sample(Text message, const char *readable_end, PerfSample *sample) {
  LowFields low;
  low.present = 0;
  uint64_t lost = 0;
  bool was_stopped = false;
  sample->unwind_error = 0;
  ProtoStatus status;
  for (ProtoField field;
       (status = take_other_field(&message, readable_end, &low, &field)) == PROTO_FIELD;) {
    if (field.tag == VARINT_TAG(PERF_UNWIND_ERROR)) sample->unwind_error = (uint8_t)field.value + 1;
    if (field.tag == VARINT_TAG(PERF_RECORDS_LOST)) lost = field.value;
    if (field.tag == VARINT_TAG(PERF_SKIP_REASON) && !lost)
      lost = field.value != SKIPPED_OUT_OF_SCOPE;
    if (field.tag == BYTES_TAG(PERF_PRODUCER_EVENT)) was_stopped = field.bytes.size;
  }
  if (status != PROTO_END) return status;
  sample->number = low_field(&low, PERF_CALLSTACK_ID, lost);
  sample->place =
      (Place){(uint32_t)low_field(&low, PERF_PID, NONE), (uint32_t)low_field(&low, PERF_TID, NONE),
              (uint32_t)low_field(&low, PERF_CPU, NONE)};
  sample->cpu_mode = (uint8_t)low_field(&low, PERF_CPU_MODE, MODE_UNKNOWN);
  sample->kind = low.present >> PERF_CALLSTACK_ID & 1 ? SAMPLE_WITH_STACK
                 : was_stopped                        ? SAMPLING_STOPPED
                                                      : SAMPLES_LOST;
  return status;
}

ProtoStatus perf_sample_parse(Text message, PerfSample *sample) {
  return parse_sample(message, message.data + message.size, sample);
}

static bool keep_message(PacketBatch *batch, uint32_t tag, Text bytes) {
  Task *task = batch->bytes.task;
  PacketMessage message = {tag, (uint32_t)batch->bytes.size, (uint32_t)bytes.size};
  buffer_append(&batch->bytes, bytes);
  return task_tick(task, 1) && VECTOR_PUSH(task, &batch->messages, message);
}

static bool open_packet(PacketBatch *batch, Text bytes, const char *readable_end, Packet *packet) {
  LowFields low;
  low.present = 0;
  ProtoStatus status;
  for (ProtoField field;
       (status = take_other_field(&bytes, readable_end, &low, &field)) == PROTO_FIELD;) {
    // A malformed sample is kept as a message: it is an error only if it turns out to be used.
    if (field.tag == BYTES_TAG(PACKET_PERF_SAMPLE) && packet->sample.kind == NO_SAMPLE &&
        parse_sample(field.bytes, readable_end, &packet->sample) == PROTO_END)
      continue;
    if (field.tag == VARINT_TAG(PACKET_CLOCK_ID)) packet->clock_id = (uint32_t)field.value;
    if (field.tag == VARINT_TAG(PACKET_MACHINE_ID)) packet->scope.machine = (uint32_t)field.value;
    if (field.tag == VARINT_TAG(PACKET_STATE_CLEARED) && field.value)
      packet->flags |= STATE_CLEARED;
    if (field.tag == VARINT_TAG(PACKET_PREVIOUS_DROPPED)) packet->follows_loss = field.value;
    if ((field.tag & 7) != WIRE_BYTES) continue;
    if (!keep_message(batch, field.tag, field.bytes)) return false;
    packet->message_count++;
  }
  packet->timestamp = low_field(&low, PACKET_TIMESTAMP, 0);
  packet->has_timestamp = low.present >> PACKET_TIMESTAMP & 1;
  packet->scope.sequence = (uint32_t)low_field(&low, PACKET_SEQUENCE_ID, 0);
  packet->flags |= (uint8_t)low_field(&low, PACKET_SEQUENCE_FLAGS, 0);
  return status == PROTO_END || proto_fail(batch->bytes.task, status);
}

// As proto_stream_next, but without a call for a short packet that is at hand.
PROTO_INLINE ProtoStatus next_field(Input *input, ProtoField *field) {
  Text ahead = input->window;
  size_t size = ahead.size >= 2 + 0x7f ? (unsigned char)ahead.data[1] : SIZE_MAX;
  if (size > 0x7f || ahead.data[0] != BYTES_TAG(TRACE_PACKET))
    return proto_stream_next(input, field);
  *field = (ProtoField){BYTES_TAG(TRACE_PACKET), size, {ahead.data + 2, size}};
  input_skip(input, 2 + size);
  return PROTO_FIELD;
}

bool packet_batch_read(Input *input, PacketBatch *batch) {
  Task *task = batch->bytes.task = input->task;
  batch->packets.count = batch->messages.count = batch->bytes.size = 0;
  batch->end_offset = input->offset;
  ProtoField field;
  while (batch->packets.count < BATCH_PACKETS && batch->bytes.size < BATCH_BYTES &&
         (batch->status = next_field(input, &field)) == PROTO_FIELD &&
         VECTOR_RESERVE(task, &batch->packets, batch->packets.count + 1)) {
    Packet *packet = &batch->packets.items[batch->packets.count];
    *packet =
        (Packet){.offset = batch->end_offset, .is_stray = field.tag != BYTES_TAG(TRACE_PACKET)};
    if (!packet->is_stray &&
        !open_packet(batch, field.bytes, input->window.data + input->window.size, packet))
      break;
    batch->packets.count++;
    batch->end_offset = input->offset;
  }
  return task_tick(task, batch->packets.count);
}

void packet_batch_free(PacketBatch *batch) {
  VECTOR_FREE(&batch->packets);
  VECTOR_FREE(&batch->messages);
  buffer_free(&batch->bytes);
}
