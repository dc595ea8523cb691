// Java Flight Recorder files, from the JDK and from async-profiler. Constants may follow the events
// that use them, so a chunk is held whole. Every core lists chunks, and one adds them to the
// profile.
#include <inttypes.h>

#include "base/pipeline.h"
#include "formats/jfr/samples.h"
#include "formats/readers.h"

#define LARGEST_CHUNK_BYTES ((uint64_t)1 << 30)
// No further chunk is read while so many, or so many bytes, are held.
enum { MOST_HELD_CHUNKS = 4, MOST_HELD_BYTES = 128 << 20 };
enum { THREAD_WORTHY_BYTES = 32 << 10 };

static Probe probe_jfr(Text start, bool is_all) {
  (void)is_all;
  return text_starts_with(start, JFR_SIGNATURE) ? PROBE_YES : PROBE_NO;
}

static bool check_start(Task *task, Text start, JfrHeader header) {
  enum { VERSION_END = 8 };
  if (!text_starts_with(start, JFR_SIGNATURE)) return task_fail(task, "no chunk starts here");
  if (start.size >= VERSION_END && header.major != 2)
    return task_fail(task, "this is JFR format %u.%u, %s; only format 2 is read", header.major,
                     header.minor,
                     header.major < 2 ? "from before JDK 11" : "which is newer than this reader");
  return start.size >= JFR_HEADER_BYTES || task_fail(task, "a chunk's header is cut off");
}

typedef struct {
  JfrChunk chunk;
  JfrEvents events;
  VECTOR(char) storage; // for the chunk's bytes
} Slot;

typedef struct {
  Input *input;
  bool is_file; // so any thread can read any chunk
  JfrSamples samples;
  Pipeline pipeline;
  Slot slots[MOST_HELD_CHUNKS];
  unsigned slot_count; // of those in use
  size_t held_bytes;
  JfrHeader header; // the last that was met
  bool has_started, has_ended;
  int64_t unfinished_from; // an offset, or NO_NUMBER
} Reader;

static Slot *slot_at(Reader *reader, unsigned slot) {
  return &reader->slots[slot % reader->slot_count];
}

static bool fail_as_cut(Task *task, const JfrChunk *chunk, uint64_t size) {
  return task_fail(task, "a chunk of %" PRIu64 " bytes is cut off after %" PRIu64,
                   chunk->header.size, size);
}

// ---- On any thread

static bool read_from_file(Task *task, const Input *input, Slot *slot) {
  JfrChunk *chunk = &slot->chunk;
  size_t size = (size_t)chunk->header.size;
  if (slot->storage.capacity < size) {
    VECTOR_FREE(&slot->storage); // not worth copying
    if (!VECTOR_RESERVE(task, &slot->storage, size + size / 8)) return false;
  }
  chunk->bytes = input_read_at(task, input, chunk->offset, slot->storage.items, size);
  if (chunk->bytes.size < size) fail_as_cut(task, chunk, chunk->bytes.size);
  return task_ok(task) || task_locate(task, "offset %" PRIu64, chunk->offset);
}

static void list_chunk(Task *task, void *shared, unsigned index, unsigned part) {
  (void)part;
  Reader *reader = shared;
  Slot *slot = slot_at(reader, index);
  slot->chunk.task = task;
  if ((!reader->is_file || read_from_file(task, reader->input, slot)) &&
      jfr_chunk_load(&slot->chunk))
    jfr_events_list(&slot->events, &slot->chunk);
}

// ---- On the calling thread

// A recorder that was killed, or is still running, leaves events without their types and constants.
static bool pass_unfinished(Reader *reader) {
  reader->has_ended = true;
  reader->unfinished_from = (int64_t)reader->input->offset;
  return reader->has_started ||
         task_fail(reader->input->task, "the recording is unfinished, so it has no stacks yet; "
                                        "stop it, or dump it with `jcmd PID JFR.dump`");
}

// Reads the header of the next chunk, or notes the end.
static bool peek_header(Reader *reader) {
  Task *task = reader->input->task;
  Text start = input_peek(reader->input, JFR_HEADER_BYTES);
  reader->has_ended = !start.size && reader->has_started;
  if (!task_ok(task) || reader->has_ended) return task_ok(task);
  if (reader->header.is_open && !text_starts_with(start, JFR_SIGNATURE))
    return pass_unfinished(reader);
  JfrHeader header = reader->header = jfr_header(start);
  if (!check_start(task, start, header)) return false;
  if (!header.metadata_at) return pass_unfinished(reader);
  if (header.size < JFR_HEADER_BYTES || header.ticks_per_second <= 0)
    return task_fail(task, "a chunk's header is damaged");
  reader->has_started = true;
  return header.size <= LARGEST_CHUNK_BYTES ||
         task_fail(task, "a chunk is larger than the limit of 1 GiB");
}

// Storage follows the bytes that arrive, never the size that a header claims.
static bool read_from_stream(Input *input, Slot *slot) {
  size_t size = (size_t)slot->chunk.header.size;
  slot->storage.count = 0;
  for (Text ahead; slot->storage.count < size && (ahead = input_peek(input, 1)).size;) {
    size_t wanted = size - slot->storage.count, more = ahead.size < wanted ? ahead.size : wanted;
    if (!VECTOR_RESERVE(input->task, &slot->storage, slot->storage.count + more)) return false;
    slot->storage.count += input_read(input, slot->storage.items + slot->storage.count, more).size;
  }
  slot->chunk.bytes = (Text){slot->storage.items, slot->storage.count};
  return slot->storage.count == size || fail_as_cut(input->task, &slot->chunk, slot->storage.count);
}

static bool offer_chunk(Reader *reader) {
  Input *input = reader->input;
  if (!peek_header(reader) || reader->has_ended) return task_ok(input->task);
  Slot *slot = slot_at(reader, pipeline_next_slot(&reader->pipeline));
  JfrChunk *chunk = &slot->chunk;
  chunk->header = reader->header;
  chunk->offset = input->offset;
  if (!reader->is_file) {
    if (!read_from_stream(input, slot)) return false;
  } else if (!input_seek(input, chunk->offset + chunk->header.size)) {
    return fail_as_cut(input->task, chunk, input->size - chunk->offset);
  }
  reader->held_bytes += (size_t)chunk->header.size;
  pipeline_offer(&reader->pipeline);
  return true;
}

static bool offer_chunks(Reader *reader) {
  Task *task = reader->input->task;
  Pipeline *pipeline = &reader->pipeline;
  while (!reader->has_ended && pipeline_load(pipeline) < reader->slot_count &&
         reader->held_bytes < MOST_HELD_BYTES) {
    uint64_t offset = reader->input->offset;
    if (!offer_chunk(reader)) return task_locate(task, "offset %" PRIu64, offset);
    if (reader->held_bytes >= THREAD_WORTHY_BYTES)
      pipeline_use_threads(pipeline, parallel_parts(task, pipeline_load(pipeline), 1));
  }
  return true;
}

static bool add_chunks(Reader *reader) {
  Task *task = reader->input->task;
  Pipeline *pipeline = &reader->pipeline;
  while (offer_chunks(reader) && pipeline_load(pipeline) && pipeline_await(pipeline)) {
    Slot *slot = slot_at(reader, pipeline_oldest_slot(pipeline));
    slot->chunk.task = task;
    if (!jfr_samples_add(&reader->samples, &slot->chunk, &slot->events)) return false;
    reader->held_bytes -= slot->chunk.bytes.size;
    if (slot->storage.capacity > MOST_HELD_BYTES / MOST_HELD_CHUNKS) VECTOR_FREE(&slot->storage);
    pipeline_release(pipeline);
  }
  if (reader->unfinished_from != NO_NUMBER)
    builder_skipped(reader->samples.builder, NO_NUMBER,
                    "offset %" PRId64 ": the rest is unfinished", reader->unfinished_from);
  return task_ok(task);
}

static bool read_jfr(Input *input, Builder *builder, const ReadOptions *options) {
  const Reduction *reduction = options->reduction;
  Reader reader = {.input = input,
                   .is_file = input->seekable && input->descriptor >= 0,
                   .unfinished_from = NO_NUMBER};
  bool keeps_rows =
      !reduction || !(reduction->forget & FORGET_TIMES) || !window_is_whole(reduction->window);
  for (size_t i = 0; i < MOST_HELD_CHUNKS; i++) reader.slots[i].events.keeps_rows = keeps_rows;
  // Two cores gain nothing from more than two chunks, and fresh memory is dear.
  reader.slot_count = input->task->workers > 2 ? MOST_HELD_CHUNKS : 2;
  jfr_samples_start(&reader.samples, builder);
  pipeline_start(&reader.pipeline, input->task, list_chunk, &reader);
  bool is_read = add_chunks(&reader) && jfr_samples_finish(&reader.samples);
  pipeline_stop(&reader.pipeline);
  jfr_samples_free(&reader.samples);
  for (size_t i = 0; i < MOST_HELD_CHUNKS; i++) {
    jfr_events_free(&reader.slots[i].events);
    jfr_chunk_free(&reader.slots[i].chunk);
    VECTOR_FREE(&reader.slots[i].storage);
  }
  return is_read;
}

const Format JFR_FORMAT = {"jfr", probe_jfr, read_jfr};
