// The first half of reading a trace: cutting it into packets, and decoding their numbers. This
// needs nothing from earlier packets, so it can run beside the second half, which builds the
// profile.
#pragma once

#include "formats/cpu_mode.h"
#include "formats/perfetto/clocks.h"
#include "io/protobuf.h"

// Field numbers in Perfetto's Trace and TracePacket messages, and a packet's sequence flags.
enum { TRACE_PACKET = 1 };
enum {
  PACKET_FTRACE = 1,
  PACKET_PROCESS_TREE = 2,
  PACKET_CLOCK_SNAPSHOT = 6,
  PACKET_TIMESTAMP = 8,
  PACKET_SEQUENCE_ID = 10,
  PACKET_TRACK_EVENT = 11,
  PACKET_INTERNED_DATA = 12,
  PACKET_SEQUENCE_FLAGS = 13,
  PACKET_TRACE_STATS = 35,
  PACKET_PROFILE = 37,
  PACKET_STATE_CLEARED = 41,
  PACKET_PREVIOUS_DROPPED = 42,
  PACKET_PROCESS_DESCRIPTOR = 43,
  PACKET_THREAD_DESCRIPTOR = 44,
  PACKET_PACKAGES = 47,
  PACKET_DEFLATED = 50,
  PACKET_CHROME_SAMPLES = 54,
  PACKET_HEAP_GRAPH = 56,
  PACKET_CLOCK_ID = 58,
  PACKET_DEFAULTS = 59,
  PACKET_TRACK_DESCRIPTOR = 60,
  PACKET_MODULE_SYMBOLS = 61,
  PACKET_DEOBFUSCATION = 64,
  PACKET_PERF_SAMPLE = 66,
  PACKET_ETW_EVENTS = 95,
  PACKET_MACHINE_ID = 98,
  PACKET_CLOCK_SYNC = 107,
  PACKET_KERNEL_PROCESS_TREE = 122,
  PACKET_ZSTD = 133,
  PACKET_STACK_SAMPLE = 135
};
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_PROCESS = 3, TRACK_THREAD }; // in a TrackDescriptor

// As proto_next, for messages whose damage costs no sample, and so is no error.
static inline bool lenient_next(Task *task, Text *message, ProtoField *field) {
  return proto_take_field(message, field) == PROTO_FIELD && task_tick(task, 1);
}

// The first field with this tag; a tag of 0 if there is none.
ProtoField lenient_find(Task *task, Text message, uint32_t tag);

// Each is NONE if the sample does not say.
typedef struct {
  uint32_t pid, tid, cpu;
} Place;

#define NO_PLACE ((Place){NONE, NONE, NONE})

typedef enum { NO_SAMPLE, SAMPLE_WITH_STACK, SAMPLES_LOST, SAMPLING_STOPPED } PerfSampleKind;

// What a PerfSample message says.
typedef struct {
  uint64_t number; // the callstack's id, or how many samples were lost
  Place place;
  uint8_t kind, cpu_mode; // a PerfSampleKind, and a CpuMode if it is one that we know
  uint16_t unwind_error;  // its code plus 1; 0 for none
} PerfSample;

// PROTO_END unless the message is malformed.
ProtoStatus perf_sample_parse(Text message, PerfSample *sample);

typedef struct {
  uint64_t offset, timestamp;
  PerfSample sample; // most packets have one, and no other message
  ClockScope scope;
  uint32_t clock_id;
  uint32_t message_count; // beside the sample
  uint8_t flags;
  bool has_timestamp, follows_loss;
  bool is_stray; // it stands for a field of the trace that is not a packet
} Packet;

typedef struct {
  uint32_t tag, start, size; // in the batch's bytes
} PacketMessage;

// Packets that no longer depend on the input. Zeroed, it is empty.
typedef struct {
  VECTOR(Packet) packets;
  VECTOR(PacketMessage) messages; // those of each packet in turn
  Buffer bytes;
  ProtoStatus status;  // PROTO_FIELD if the input may have more, else how it ended
  uint64_t end_offset; // after the last whole packet
} PacketBatch;

// Replaces the batch with the input's next packets. On failure it has those before the damage.
bool packet_batch_read(Input *input, PacketBatch *batch);
void packet_batch_free(PacketBatch *batch);

static inline ProtoField packet_batch_message(const PacketBatch *batch, size_t index) {
  PacketMessage message = batch->messages.items[index];
  Text bytes = {buffer_text(&batch->bytes).data + message.start, message.size};
  return (ProtoField){message.tag, message.size, bytes};
}
