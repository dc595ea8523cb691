// The Perfetto trace reader: packets, their compression, and the sequences that they belong to.
#include <inttypes.h>

#include "base/parallel.h"
#include "formats/perfetto/trace.h"
#include "formats/readers.h"
#include "io/compression.h"

enum { PREFETCHED_PACKETS = 16 };

// The packets inside a compressed one, as a stream.
typedef struct {
  Input input;
  Inflater *inflaters[COMPRESSION_ZSTD + 1], *inflater;
  Text packed;
  PacketBatch batch;
  uint64_t packed_total, inflated_total; // of the whole trace
} Unpacker;

typedef struct {
  Trace trace;
  VECTOR(Sequence) sequences;
  IntMap sequence_rows;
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

static bool enter_sequence(Reader *reader, const Packet *packet) {
  Trace *trace = &reader->trace;
  if (!trace->sequence || trace->scope.sequence != packet->scope.sequence) {
    uint32_t fresh = (uint32_t)reader->sequences.count;
    uint32_t row =
        int_map_intern(trace->task, &reader->sequence_rows, packet->scope.sequence, fresh);
    if (row == NONE ||
        (row == fresh && !VECTOR_PUSH(trace->task, &reader->sequences, (Sequence){0})))
      return false;
    trace->sequence = &reader->sequences.items[row];
  }
  trace->scope = packet->scope;
  Sequence *sequence = trace->sequence;
  if (packet->flags & STATE_CLEARED) {
    heap_dumps_close(trace, sequence);
    interning_free(&sequence->interning);
    sequence->default_clock = TRACE_CLOCK;
    sequence->is_intact = true;
  } else if (packet->follows_loss) {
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

static bool skip_without_state(Trace *trace) {
  return trace_skipped(trace, "a sample depends on packets that the trace's buffer lost");
}

static bool read_perf_sample(Trace *trace, Text message) {
  PerfSample sample;
  ProtoStatus status = perf_sample_parse(message, &sample);
  return status == PROTO_END ? trace_add_perf_sample(trace, &sample)
                             : proto_fail(trace->task, status);
}

static bool read_message(Reader *reader, const ProtoField *message, bool lacks_state) {
  Trace *trace = &reader->trace;
  uint32_t number = proto_number(message);
  if (lacks_state &&
      (number == PACKET_PERF_SAMPLE || number == PACKET_STACK_SAMPLE || number == PACKET_PROFILE))
    return skip_without_state(trace);
  switch (number) {
  case PACKET_PERF_SAMPLE: return read_perf_sample(trace, message->bytes);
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

// `first` is the packet's first message in the batch. A packet without a time stamp keeps the last
// one's.
static inline bool read_contents(Reader *reader, const PacketBatch *batch, const Packet *packet,
                                 size_t first) {
  Trace *trace = &reader->trace;
  if (packet->is_stray) return trace_skipped(trace, "a field of the trace is not a packet");
  if (!enter_sequence(reader, packet)) return false;
  size_t end = first + packet->message_count;
  for (size_t i = first; i < end; i++) read_state(trace, packet_batch_message(batch, i));
  if (packet->has_timestamp)
    trace->moment = clocks_read(
        trace->task, &trace->clocks, trace->scope,
        packet->clock_id ? packet->clock_id : trace->sequence->default_clock, packet->timestamp);
  bool lacks_state = packet->flags & NEEDS_STATE && !trace->sequence->is_intact;
  if (packet->sample.kind != NO_SAMPLE && lacks_state) skip_without_state(trace);
  if (packet->sample.kind != NO_SAMPLE && !lacks_state)
    trace_add_perf_sample(trace, &packet->sample);
  for (size_t i = first; i < end && task_ok(trace->task); i++) {
    ProtoField message = packet_batch_message(batch, i);
    read_message(reader, &message, lacks_state);
  }
  return task_tick(trace->task, 1);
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
  unpacker->input.task = task;
  PacketBatch *batch = &unpacker->batch;
  while (packet_batch_read(&unpacker->input, batch)) {
    const Packet *packets = batch->packets.items;
    for (size_t i = 0, first = 0;
         i < batch->packets.count && read_contents(reader, batch, &packets[i], first); i++)
      first += packets[i].message_count;
    if (batch->status == PROTO_CUT_OFF) task_fail(task, "the last packet is cut off");
    if (batch->status != PROTO_FIELD || !task_ok(task)) break;
  }
  return task_ok(task) || task_locate(task, "in a compressed packet");
}

static bool read_packet(Reader *reader, const PacketBatch *batch, const Packet *packet,
                        size_t first) {
  reader->trace.offset = packet->offset;
  if (packet->message_count == 1 && packet->sample.kind == NO_SAMPLE) {
    ProtoField only = packet_batch_message(batch, first);
    if (only.tag == BYTES_TAG(PACKET_DEFLATED))
      return read_compressed(reader, COMPRESSION_DEFLATE, only.bytes);
    if (only.tag == BYTES_TAG(PACKET_ZSTD))
      return read_compressed(reader, COMPRESSION_ZSTD, only.bytes);
  }
  return read_contents(reader, batch, packet, first);
}

// May run on any thread. The builder works for `task` meanwhile.
static void read_batch(Task *task, Reader *reader, const PacketBatch *batch) {
  Trace *trace = &reader->trace;
  Task *usual = trace->task;
  trace->task = trace->builder->task = task;
  const Packet *packets = batch->packets.items;
  for (size_t i = 0, first = 0;
       i < batch->packets.count && read_packet(reader, batch, &packets[i], first); i++) {
    first += packets[i].message_count;
    // Most likely a later sample is of the same sequence.
    if (trace->sequence && i + PREFETCHED_PACKETS < batch->packets.count)
      interning_prefetch_callsite(&trace->sequence->interning,
                                  packets[i + PREFETCHED_PACKETS].sample.number);
  }
  if (!task_ok(task)) task_locate(task, "offset %" PRIu64, trace->offset);
  trace->task = trace->builder->task = usual;
}

// The calling thread, which alone may use the input, cuts one batch while another reads the last.
typedef struct {
  Reader *reader;
  Input *input;
  PacketBatch cutting, reading;
  Task damage; // what cutting ran into: it waits, as the packets before may have an error too
} Relay;

static void cut_or_read(Task *task, void *shared, unsigned part) {
  Relay *relay = shared;
  // A copy, so that the two threads write to no cache line in common.
  PacketBatch batch = part ? relay->reading : relay->cutting;
  if (part) {
    read_batch(task, relay->reader, &batch);
    return;
  }
  if (!packet_batch_read(relay->input, &batch) && task->status == TASK_FAILED) {
    task_fail(&relay->damage, "offset %" PRIu64 ": %s", batch.end_offset, task->message);
    task->status = TASK_OK;
    batch.status = PROTO_DAMAGED;
  }
  relay->cutting = batch;
}

// Leaves the trace's offset after its last whole packet, and says how the input ended.
static ProtoStatus read_batches(Reader *reader, Input *input) {
  Task *task = reader->trace.task;
  Relay relay = {.reader = reader, .input = input, .reading.status = PROTO_FIELD};
  while (relay.reading.status == PROTO_FIELD &&
         parallel_run(task, relay.reading.packets.count ? 2 : 1, cut_or_read, &relay)) {
    PacketBatch finished = relay.reading;
    relay.reading = relay.cutting;
    relay.cutting = finished;
  }
  if (task_ok(task)) read_batch(task, reader, &relay.reading);
  parallel_adopt_failure(task, &relay.damage);
  reader->trace.offset = relay.reading.end_offset;
  packet_batch_free(&relay.cutting);
  packet_batch_free(&relay.reading);
  return relay.reading.status;
}

static bool has_rows(const Trace *trace) {
  return trace->builder->profile->series.count || trace->waiting.count;
}

static bool read_packets(Reader *reader, Input *input) {
  Trace *trace = &reader->trace;
  ProtoStatus status = read_batches(reader, input);
  bool were_read = task_ok(trace->task);
  // A recorder that is killed leaves half a packet.
  if (status == PROTO_CUT_OFF && has_rows(trace))
    trace_skipped(trace, "the last packet is cut off");
  if (status == PROTO_CUT_OFF && !has_rows(trace))
    task_fail(trace->task, "the file is cut off before its first sample");
  for (size_t i = 0; i < reader->sequences.count; i++) {
    heap_dumps_close(trace, &reader->sequences.items[i]);
    interning_free(&reader->sequences.items[i].interning);
  }
  return were_read &&
         (task_ok(trace->task) || task_locate(trace->task, "offset %" PRIu64, trace->offset));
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
  memory_free(trace->recent_places);
  memory_free(reader->sequences.items);
  int_map_free(&reader->sequence_rows);
  packet_batch_free(&reader->unpacker.batch);
  memory_free(reader->unpacker.input.storage);
  for (size_t i = 0; i < COUNT_OF(reader->unpacker.inflaters); i++)
    inflater_free(reader->unpacker.inflaters[i]);
}

static bool perfetto_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Reader reader = {.trace = {.task = builder->task,
                             .builder = builder,
                             .series = {NONE, NONE},
                             .recent_places = NEW(builder->task, RecentPlace, RECENT_PLACES),
                             .moment = {.clock = NONE}},
                   .unpacker = {.input = {.fill = fill_unpacked, .descriptor = -1}}};
  bool ok = reader.trace.recent_places && read_packets(&reader, input) && finish(&reader);
  reader_free(&reader);
  return ok;
}

const Format PERFETTO_FORMAT = {"perfetto", perfetto_probe, perfetto_read};
