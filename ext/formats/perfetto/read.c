// The Perfetto trace reader: packets, their compression, and the sequences that they belong to.
#include <inttypes.h>

#include "formats/perfetto/trace.h"
#include "formats/readers.h"
#include "io/compression.h"

enum { TRACE_PACKET = 1 };
enum {
  PACKET_PROCESS_TREE = 2,
  PACKET_CLOCK_SNAPSHOT = 6,
  PACKET_TIMESTAMP = 8,
  PACKET_SEQUENCE_ID = 10,
  PACKET_INTERNED_DATA = 12,
  PACKET_SEQUENCE_FLAGS = 13,
  PACKET_PROFILE = 37,
  PACKET_STATE_CLEARED = 41,
  PACKET_PREVIOUS_DROPPED = 42,
  PACKET_DEFLATED = 50,
  PACKET_CHROME_SAMPLES = 54,
  PACKET_HEAP_GRAPH = 56,
  PACKET_CLOCK_ID = 58,
  PACKET_DEFAULTS = 59,
  PACKET_MODULE_SYMBOLS = 61,
  PACKET_DEOBFUSCATION = 64,
  PACKET_PERF_SAMPLE = 66,
  PACKET_MACHINE_ID = 98,
  PACKET_ZSTD = 133,
  PACKET_STACK_SAMPLE = 135
};
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };

// The numbers of a packet, which say how to read its messages.
typedef struct {
  uint64_t timestamp, flags;
  uint32_t clock_id;
  ClockScope scope;
  bool has_timestamp, follows_loss;
} Envelope;

// The packets inside a compressed one, as a stream.
typedef struct {
  Input input;
  Inflater *inflaters[COMPRESSION_ZSTD + 1], *inflater;
  Text packed;
  uint64_t packed_total, inflated_total; // of the whole trace
} Unpacker;

typedef struct {
  Trace trace;
  VECTOR(Sequence) sequences;
  IntMap sequence_rows;
  VECTOR(ProtoField) messages; // of the packet at hand
  Unpacker unpacker;
  const char *unread_data; // a kind of profile that the trace has and we do not read
} Reader;

static bool has_control_byte(Text text) {
  for (size_t i = 0; i < text.size; i++)
    if ((unsigned char)text.data[i] < ' ' && !char_is_space(text.data[i])) return true;
  return false;
}

// pprof starts with the same tag, but its first two fields are numbers.
static bool packet_is_plausible(Text packet) {
  ProtoField field;
  ProtoStatus status;
  while ((status = proto_take_field(&packet, &field)) == PROTO_FIELD)
    if (proto_number(&field) <= PACKET_PROCESS_TREE && (field.tag & 7) != WIRE_BYTES) return false;
  return status == PROTO_END;
}

// A packet's tag is a line feed, so text can look like one: it takes a byte that text lacks.
static Probe perfetto_probe(Text start, bool is_all) {
  for (Text rest = start;;) {
    ProtoField field;
    Text before = rest;
    if (rest.size && rest.data[0] != BYTES_TAG(TRACE_PACKET)) return PROBE_NO;
    ProtoStatus status = proto_take_field(&rest, &field);
    if (status != PROTO_FIELD)
      return status == PROTO_DAMAGED || is_all ? PROBE_NO : PROBE_NEED_MORE;
    if (!packet_is_plausible(field.bytes)) return PROBE_NO;
    if (field.bytes.size && has_control_byte(text_head(before, before.size - rest.size)))
      return !rest.size || rest.data[0] == BYTES_TAG(TRACE_PACKET) ? PROBE_YES : PROBE_NO;
  }
}

// Leaves the packet's messages in reader->messages.
static bool open_packet(Reader *reader, Text packet, Envelope *envelope) {
  Task *task = reader->trace.task;
  reader->messages.count = 0;
  for (ProtoField field; proto_next(task, &packet, &field);) {
    switch (field.tag) {
    case VARINT_TAG(PACKET_TIMESTAMP):
      envelope->timestamp = field.value;
      envelope->has_timestamp = true;
      break;
    case VARINT_TAG(PACKET_CLOCK_ID): envelope->clock_id = (uint32_t)field.value; break;
    case VARINT_TAG(PACKET_SEQUENCE_ID): envelope->scope.sequence = (uint32_t)field.value; break;
    case VARINT_TAG(PACKET_MACHINE_ID): envelope->scope.machine = (uint32_t)field.value; break;
    case VARINT_TAG(PACKET_SEQUENCE_FLAGS): envelope->flags |= field.value; break;
    case VARINT_TAG(PACKET_STATE_CLEARED):
      envelope->flags |= field.value ? STATE_CLEARED : 0;
      break;
    case VARINT_TAG(PACKET_PREVIOUS_DROPPED): envelope->follows_loss = field.value; break;
    default:
      if ((field.tag & 7) == WIRE_BYTES && !VECTOR_PUSH(task, &reader->messages, field))
        return false;
    }
  }
  return task_ok(task);
}

static bool enter_sequence(Reader *reader, const Envelope *envelope) {
  Trace *trace = &reader->trace;
  if (!trace->sequence || trace->scope.sequence != envelope->scope.sequence) {
    uint32_t fresh = (uint32_t)reader->sequences.count;
    uint32_t row =
        int_map_intern(trace->task, &reader->sequence_rows, envelope->scope.sequence, fresh);
    if (row == NONE ||
        (row == fresh && !VECTOR_PUSH(trace->task, &reader->sequences, (Sequence){0})))
      return false;
    trace->sequence = &reader->sequences.items[row];
  }
  trace->scope = envelope->scope;
  Sequence *sequence = trace->sequence;
  if (envelope->flags & STATE_CLEARED) {
    heap_dumps_close(trace, sequence);
    interning_free(&sequence->interning);
    sequence->default_clock = TRACE_CLOCK;
    sequence->is_intact = true;
  } else if (envelope->follows_loss) {
    sequence->is_intact = false;
  }
  return task_ok(trace->task);
}

// What the packet's other messages, or its time stamp, may depend on.
static void read_state(Trace *trace, ProtoField message) {
  Task *task = trace->task;
  if (message.tag == BYTES_TAG(PACKET_INTERNED_DATA) && trace->sequence->is_intact)
    interning_add_data(task, &trace->sequence->interning, message.bytes);
  if (message.tag != BYTES_TAG(PACKET_DEFAULTS)) return;
  trace->sequence->default_clock = TRACE_CLOCK;
  for (ProtoField field; proto_next(task, &message.bytes, &field);)
    if (field.tag == VARINT_TAG(PACKET_CLOCK_ID))
      trace->sequence->default_clock = (uint32_t)field.value;
}

static bool read_message(Reader *reader, const ProtoField *message, bool lacks_state) {
  Trace *trace = &reader->trace;
  uint32_t number = proto_number(message);
  if (lacks_state &&
      (number == PACKET_PERF_SAMPLE || number == PACKET_STACK_SAMPLE || number == PACKET_PROFILE))
    return trace_skipped(trace, "a sample depends on packets that the trace's buffer lost");
  switch (number) {
  case PACKET_PERF_SAMPLE: return trace_add_perf_sample(trace, message->bytes);
  case PACKET_STACK_SAMPLE: return trace_add_stack_sample(trace, message->bytes);
  case PACKET_PROFILE: return trace_add_profile_packet(trace, message->bytes);
  case PACKET_CLOCK_SNAPSHOT:
    return clocks_add_snapshot(trace->task, &trace->clocks, trace->scope, message->bytes);
  case PACKET_MODULE_SYMBOLS:
    return late_symbols_add(trace->builder, &trace->symbols, message->bytes);
  case PACKET_DEOBFUSCATION:
    return deobfuscation_add(trace->builder, &trace->deobfuscation, message->bytes);
  case PACKET_CHROME_SAMPLES:
    reader->unread_data = "Chrome's StreamingProfilePacket samples, which are not read";
    return true;
  case PACKET_HEAP_GRAPH:
    reader->unread_data = "a Java heap dump, which is not read; export it from trace_processor as "
                          "SQLite, and call experimental_flamegraph('graph') on that";
    return true;
  case PACKET_DEFLATED:
  case PACKET_ZSTD:
    return task_fail(trace->task, "a compressed packet holds more than other packets");
  default: return names_add(trace->builder, &trace->names, message, trace->moment.ns);
  }
}

// Reads what open_packet found. A packet without a time stamp keeps the last one's.
static bool read_contents(Reader *reader, const Envelope *envelope) {
  Trace *trace = &reader->trace;
  if (!enter_sequence(reader, envelope)) return false;
  for (size_t i = 0; i < reader->messages.count; i++) read_state(trace, reader->messages.items[i]);
  if (envelope->has_timestamp)
    trace->moment =
        clocks_read(trace->task, &trace->clocks, trace->scope,
                    envelope->clock_id ? envelope->clock_id : trace->sequence->default_clock,
                    envelope->timestamp);
  bool lacks_state = envelope->flags & NEEDS_STATE && !trace->sequence->is_intact;
  for (size_t i = 0; i < reader->messages.count && task_ok(trace->task); i++)
    read_message(reader, &reader->messages.items[i], lacks_state);
  return task_ok(trace->task);
}

// The next packet of a stream. False at its end, which *status tells apart.
static bool next_packet(Trace *trace, Input *input, Text *packet, ProtoStatus *status) {
  for (ProtoField field; (*status = proto_stream_next(input, &field)) == PROTO_FIELD;) {
    *packet = field.bytes;
    if (field.tag == BYTES_TAG(TRACE_PACKET)) return true;
    trace_skipped(trace, "a field of the trace is not a packet");
  }
  return false;
}

static size_t fill_unpacked(Input *input, char *into, size_t room) {
  Unpacker *unpacker = (Unpacker *)input;
  size_t size = 0, before = SIZE_MAX;
  while (!size && unpacker->packed.size < before && task_tick(input->task, 1)) {
    before = unpacker->packed.size;
    size = inflater_run(input->task, unpacker->inflater, &unpacker->packed, into, room);
  }
  if (!size && !inflater_is_complete(unpacker->inflater))
    return task_fail(input->task, "the compressed data is cut off");
  unpacker->inflated_total += size;
  inflater_within_limit(input->task, unpacker->packed_total, unpacker->inflated_total);
  return size;
}

static bool read_compressed(Reader *reader, Compression compression, Text packed) {
  Task *task = reader->trace.task;
  Unpacker *unpacker = &reader->unpacker;
  if (!unpacker->inflaters[compression])
    unpacker->inflaters[compression] = inflater_new(task, compression);
  unpacker->inflater = unpacker->inflaters[compression];
  if (!unpacker->inflater) return false;
  unpacker->packed = packed;
  unpacker->packed_total += packed.size;
  unpacker->input.exhausted = false;
  ProtoStatus status = PROTO_END;
  for (Text packet; next_packet(&reader->trace, &unpacker->input, &packet, &status);) {
    Envelope envelope = {0};
    if (!open_packet(reader, packet, &envelope) || !read_contents(reader, &envelope)) break;
  }
  if (status == PROTO_CUT_OFF) task_fail(task, "the last packet is cut off");
  return task_ok(task) || task_locate(task, "in a compressed packet");
}

static bool read_packet(Reader *reader, Text packet) {
  Envelope envelope = {0};
  if (!open_packet(reader, packet, &envelope)) return false;
  const ProtoField *only = reader->messages.count == 1 ? reader->messages.items : NULL;
  if (only && only->tag == BYTES_TAG(PACKET_DEFLATED))
    return read_compressed(reader, COMPRESSION_DEFLATE, only->bytes);
  if (only && only->tag == BYTES_TAG(PACKET_ZSTD))
    return read_compressed(reader, COMPRESSION_ZSTD, only->bytes);
  return read_contents(reader, &envelope);
}

static bool has_rows(const Trace *trace) {
  return trace->builder->profile->series.count || trace->waiting.count;
}

static bool read_packets(Reader *reader, Input *input) {
  Trace *trace = &reader->trace;
  ProtoStatus status = PROTO_END;
  for (Text packet; next_packet(trace, input, &packet, &status) && read_packet(reader, packet);)
    trace->offset = input->offset;
  // A recorder that is killed leaves half a packet.
  if (status == PROTO_CUT_OFF && has_rows(trace))
    trace_skipped(trace, "the last packet is cut off");
  if (status == PROTO_CUT_OFF && !has_rows(trace))
    task_fail(trace->task, "the file is cut off before its first sample");
  for (size_t i = 0; i < reader->sequences.count; i++) {
    heap_dumps_close(trace, &reader->sequences.items[i]);
    interning_free(&reader->sequences.items[i].interning);
  }
  return task_ok(trace->task) || task_locate(trace->task, "offset %" PRIu64, trace->offset);
}

static bool finish(Reader *reader) {
  Trace *trace = &reader->trace;
  Builder *builder = trace->builder;
  if (reader->unread_data && !has_rows(trace))
    builder_problem(builder, NO_NUMBER, "the trace has only %s", reader->unread_data);
  return trace_finish_rows(trace) && names_apply(builder, &trace->names) &&
         late_symbols_apply(builder, &trace->symbols) &&
         deobfuscation_apply(builder, &trace->deobfuscation, &trace->names);
}

static void reader_free(Reader *reader) {
  Trace *trace = &reader->trace;
  clocks_free(&trace->clocks);
  names_free(&trace->names);
  late_symbols_free(&trace->symbols);
  deobfuscation_free(&trace->deobfuscation);
  memory_free(trace->waiting.items);
  int_map_free(&trace->threads);
  int_map_free(&trace->origins);
  memory_free(reader->sequences.items);
  int_map_free(&reader->sequence_rows);
  memory_free(reader->messages.items);
  memory_free(reader->unpacker.input.storage);
  for (size_t i = 0; i < COUNT_OF(reader->unpacker.inflaters); i++)
    inflater_free(reader->unpacker.inflaters[i]);
}

static bool perfetto_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Reader reader = {
      .trace = {.task = builder->task,
                .builder = builder,
                .series = {NONE, NONE},
                .offset = input->offset,
                .moment = {.clock = NONE}},
      .unpacker = {.input = {.task = builder->task, .fill = fill_unpacked, .descriptor = -1}}};
  bool ok = read_packets(&reader, input) && finish(&reader);
  reader_free(&reader);
  return ok;
}

const Format PERFETTO_FORMAT = {"perfetto", perfetto_probe, perfetto_read};
