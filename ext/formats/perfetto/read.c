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
  ClockScope written_scope; // of the sequence at hand
  Unpacker unpacker;
} Reader;

static bool has_control_byte(Text text) {
  for (size_t i = 0; i < text.size; i++)
    if ((unsigned char)text.data[i] < ' ' && !char_is_space(text.data[i])) return true;
  return false;
}

static bool is_message(Text bytes) {
  ProtoField field;
  ProtoStatus status;
  while ((status = proto_take_field(&bytes, &field)) == PROTO_FIELD) continue;
  return status == PROTO_END;
}

static bool field_is_plausible(const ProtoField *field) {
  enum { PACKET_UID = 3 };
  switch (proto_number(field)) {
  case PACKET_FTRACE:
  case PACKET_PROCESS_TREE: return (field->tag & 7) == WIRE_BYTES && is_message(field->bytes);
  case PACKET_UID:
  case PACKET_TIMESTAMP:
  case PACKET_SEQUENCE_ID: return (field->tag & 7) == WIRE_VARINT;
  default: return true;
  }
}

// Many protobuf files start with the same tag. Where a packet has messages, pprof has numbers, and
// a set of descriptors has names.
static bool packet_is_plausible(Text packet) {
  ProtoField field;
  ProtoStatus status;
  while ((status = proto_take_field(&packet, &field)) == PROTO_FIELD)
    if (!field_is_plausible(&field)) return false;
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

// Each machine numbers its own sequences. From here on a sequence goes by its row.
static bool switch_sequence(Reader *reader, ClockScope scope) {
  Trace *trace = &reader->trace;
  uint32_t fresh = (uint32_t)reader->sequences.count;
  uint32_t row = int_map_intern(trace->task, &reader->sequence_rows,
                                int_map_pair(scope.machine, scope.sequence), fresh);
  reader->written_scope = scope;
  trace->scope = (ClockScope){row, scope.machine};
  if (row == fresh) {
    Sequence sequence = {.labels = trace_sample_labels(trace, NO_STRING),
                         .perf_timebase = NONE,
                         .described = NO_PLACE};
    (void)VECTOR_PUSH(trace->task, &reader->sequences, sequence);
  }
  trace->sequence = task_ok(trace->task) ? &reader->sequences.items[row] : NULL;
  return trace->sequence != NULL;
}

// A perf event is kept, as in Perfetto: a sequence never has another.
static void forget_defaults(Sequence *sequence) {
  sequence->default_clock = TRACE_CLOCK;
  VECTOR_FREE(&sequence->stack_defaults.followers);
  sequence->stack_defaults = (StackDefaults){0};
}

static inline bool enter_sequence(Reader *reader, const Packet *packet) {
  Trace *trace = &reader->trace;
  if ((!trace->sequence ||
       memcmp(&reader->written_scope, &packet->scope, sizeof packet->scope) != 0) &&
      !switch_sequence(reader, packet->scope))
    return false;
  Sequence *sequence = trace->sequence;
  if (packet->flags & STATE_CLEARED) {
    heap_dumps_close(trace, sequence);
    interning_free(&sequence->interning);
    forget_defaults(sequence);
    sequence->chrome_us = 0;
    sequence->is_intact = true;
  } else if (packet->follows_loss) {
    sequence->is_intact = false;
  }
  return task_ok(trace->task);
}

static void read_defaults(Trace *trace, Text message) {
  enum { PERF_DEFAULTS = 12, STACK_DEFAULTS = 100 };
  Sequence *sequence = trace->sequence;
  forget_defaults(sequence);
  for (ProtoField field; proto_next(trace->task, &message, &field);) {
    if (field.tag == VARINT_TAG(PACKET_CLOCK_ID)) sequence->default_clock = (uint32_t)field.value;
    if (field.tag == BYTES_TAG(STACK_DEFAULTS)) trace_set_stack_defaults(trace, field.bytes);
    if (field.tag != BYTES_TAG(PERF_DEFAULTS)) continue;
    sequence->perf_event = perf_timebase_name(trace->builder, field.bytes);
    sequence->perf_timebase = NONE;
  }
}

// What the packet's other messages, or its time stamp, may depend on.
static void read_state(Trace *trace, ProtoField message) {
  if (message.tag == BYTES_TAG(PACKET_DEFAULTS)) read_defaults(trace, message.bytes);
  if (!trace->sequence->is_intact) return;
  if (message.tag == BYTES_TAG(PACKET_INTERNED_DATA))
    interning_add_data(trace->task, &trace->sequence->interning, message.bytes);
  if (message.tag == BYTES_TAG(PACKET_THREAD_DESCRIPTOR))
    trace_describe_thread(trace, message.bytes);
  if (message.tag != BYTES_TAG(PACKET_TRACK_DESCRIPTOR)) return;
  ProtoField thread = lenient_find(trace->task, message.bytes, BYTES_TAG(TRACK_THREAD));
  if (thread.tag) trace_describe_thread(trace, thread.bytes);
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

static bool read_message(Reader *reader, const Packet *packet, const ProtoField *message,
                         bool lacks_state) {
  Trace *trace = &reader->trace;
  uint32_t number = proto_number(message);
  if (lacks_state && (number == PACKET_PERF_SAMPLE || number == PACKET_STACK_SAMPLE ||
                      number == PACKET_CHROME_SAMPLES || number == PACKET_PROFILE))
    return skip_without_state(trace);
  switch (number) {
  case PACKET_PERF_SAMPLE: return read_perf_sample(trace, message->bytes);
  case PACKET_STACK_SAMPLE: return trace_add_stack_sample(trace, message->bytes);
  case PACKET_CHROME_SAMPLES: return trace_add_chrome_samples(trace, message->bytes);
  case PACKET_PROFILE: return trace_add_profile_packet(trace, message->bytes);
  case PACKET_CLOCK_SNAPSHOT:
    return clocks_add_snapshot(trace->task, &trace->clocks, trace->scope, message->bytes);
  case PACKET_CLOCK_SYNC:
    return clocks_add_sync(trace->task, &trace->clocks, trace->scope, message->bytes);
  case PACKET_MODULE_SYMBOLS:
    return late_symbols_add(trace->builder, &trace->symbols, message->bytes);
  case PACKET_DEOBFUSCATION:
    return deobfuscation_add(trace->builder, &trace->deobfuscation, message->bytes) &&
           trace_keep_graph_map(trace, message->bytes);
  case PACKET_TRACK_EVENT: trace_scan_track_event(trace, message->bytes); return true;
  case PACKET_ETW_EVENTS: trace_scan_etw_events(trace, message->bytes); return true;
  case PACKET_TRACE_STATS: trace_scan_stats(trace, message->bytes); return true;
  case PACKET_HEAP_GRAPH: return trace_add_heap_graph(trace, message->bytes);
  case PACKET_DEFLATED:
  case PACKET_ZSTD:
    return task_fail(trace->task, "a compressed packet holds more than other packets");
  default:
    return names_add(&(NameSource){trace->builder, &trace->names, &trace->clocks, trace->scope,
                                   trace->moment, packet->has_timestamp},
                     message);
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
    read_message(reader, packet, &message, lacks_state);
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
  return trace->builder->profile->series.count || trace->graphs.finished.count ||
         trace->snapshot_changes.count;
}

static bool read_packets(Reader *reader, Input *input) {
  Trace *trace = &reader->trace;
  ProtoStatus status = read_batches(reader, input);
  bool were_read = task_ok(trace->task);
  for (size_t i = 0; i < reader->sequences.count; i++)
    heap_snapshot_close(trace, &reader->sequences.items[i]);
  // A recorder that is killed leaves half a packet.
  if (status == PROTO_CUT_OFF && has_rows(trace))
    trace_skipped(trace, "the last packet is cut off");
  if (status == PROTO_CUT_OFF && !has_rows(trace))
    task_fail(trace->task, "the file is cut off before its first sample or whole heap dump");
  for (size_t i = 0; i < reader->sequences.count; i++) {
    heap_dumps_close(trace, &reader->sequences.items[i]);
    graph_run_close(trace, &reader->sequences.items[i]);
    interning_free(&reader->sequences.items[i].interning);
    forget_defaults(&reader->sequences.items[i]);
  }
  return were_read &&
         (task_ok(trace->task) || task_locate(trace->task, "offset %" PRIu64, trace->offset));
}

static bool finish(Reader *reader) {
  Trace *trace = &reader->trace;
  Builder *builder = trace->builder;
  return trace_report_unread(trace) && trace_finish_snapshots(trace) && trace_finish_rows(trace) &&
         late_symbols_apply(builder, &trace->symbols) &&
         deobfuscation_apply(builder, &trace->deobfuscation, &trace->origins.packages);
}

static void reader_free(Reader *reader) {
  Trace *trace = &reader->trace;
  clocks_free(&trace->clocks);
  names_free(&trace->names);
  late_symbols_free(&trace->symbols);
  deobfuscation_free(&trace->deobfuscation);
  trace_graphs_free(&trace->graphs);
  memory_free(trace->snapshot_changes.items);
  memory_free(trace->waiting.items);
  memory_free(trace->waiting_values.items);
  origins_free(&trace->origins);
  timebases_free(&trace->timebases);
  memory_free(reader->sequences.items);
  int_map_free(&reader->sequence_rows);
  packet_batch_free(&reader->unpacker.batch);
  memory_free(reader->unpacker.input.storage);
  for (size_t i = 0; i < COUNT_OF(reader->unpacker.inflaters); i++)
    inflater_free(reader->unpacker.inflaters[i]);
}

static bool perfetto_read(Input *input, Builder *builder, const ReadOptions *options) {
  Reader reader = {.trace = {.task = builder->task,
                             .builder = builder,
                             .heap_series = NONE,
                             .moment = {.clock = NONE}},
                   .unpacker = {.input = {.fill = fill_unpacked, .descriptor = -1}}};
  reader.trace.origins = (Origins){.builder = builder,
                                   .names = &reader.trace.names,
                                   .recent = NEW(builder->task, RecentContext, RECENT_CONTEXTS)};
  bool ok = reader.trace.origins.recent && read_packets(&reader, input) && finish(&reader) &&
            trace_finish_graphs(&reader.trace, options->heap_graphs);
  reader_free(&reader);
  return ok;
}

const Format PERFETTO_FORMAT = {"perfetto", perfetto_probe, perfetto_read};
