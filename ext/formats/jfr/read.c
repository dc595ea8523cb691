// Java Flight Recorder files, from the JDK and from async-profiler. Constants may follow the events
// that use them, so a chunk is held whole. While one is added to the profile, the next is listed.
#include <inttypes.h>

#include "base/parallel.h"
#include "formats/jfr/samples.h"
#include "formats/readers.h"

#define LARGEST_CHUNK_BYTES ((uint64_t)1 << 30)
enum { LARGEST_OVERLAPPED_BYTES = 128 << 20, THREAD_WORTHY_BYTES = 32 << 10 };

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
} Slot;

typedef struct {
  Input *input;
  JfrSamples samples;
  Slot slots[2];
  // Each is NULL if there is none. Their bytes are the first in the input, in this order.
  Slot *to_add, *to_list;
  JfrHeader header; // the last that was met
  bool has_started, has_ended;
} Reader;

// A recorder that was killed, or is still running, leaves events without their types and constants.
static bool pass_unfinished(Reader *reader, uint64_t offset) {
  reader->has_ended = true;
  if (!reader->has_started)
    return task_fail(reader->input->task, "the recording is unfinished, so it has no stacks yet; "
                                          "stop it, or dump it with `jcmd PID JFR.dump`");
  return builder_skipped(reader->samples.builder, NO_NUMBER,
                         "offset %" PRIu64 ": the rest is unfinished", offset);
}

// Brings the chunk that starts so many bytes ahead into the input's window, or notes the end.
static bool peek_chunk(Reader *reader, size_t ahead) {
  Input *input = reader->input;
  Task *task = input->task;
  Text start = text_from(input_peek(input, ahead + JFR_HEADER_BYTES), ahead);
  reader->has_ended = !start.size && reader->has_started;
  if (!task_ok(task) || reader->has_ended) return task_ok(task);
  if (reader->header.is_open && !text_starts_with(start, JFR_SIGNATURE))
    return pass_unfinished(reader, input->offset + ahead);
  JfrHeader header = reader->header = jfr_header(start);
  if (!check_start(task, start, header)) return false;
  if (!header.metadata_at) return pass_unfinished(reader, input->offset + ahead);
  if (header.size < JFR_HEADER_BYTES || header.ticks_per_second <= 0)
    return task_fail(task, "a chunk's header is damaged");
  if (header.size > LARGEST_CHUNK_BYTES)
    return task_fail(task, "a chunk is larger than the limit of 1 GiB");
  size_t size = input_peek(input, ahead + (size_t)header.size).size - ahead;
  reader->has_started = true;
  return size >= header.size ||
         task_fail(task, "a chunk of %" PRIu64 " bytes is cut off after %zu", header.size, size);
}

static void work_on_chunk(Task *task, void *shared, unsigned part) {
  Reader *reader = shared;
  Slot *slot = part || !reader->to_add ? reader->to_list : reader->to_add;
  slot->chunk.task = task;
  if (slot == reader->to_add)
    jfr_samples_add(&reader->samples, &slot->chunk, &slot->events);
  else if (jfr_chunk_load(&slot->chunk))
    jfr_events_list(&slot->events, &slot->chunk);
}

static bool take_step(Reader *reader) {
  Input *input = reader->input;
  Task *task = input->task;
  size_t held = reader->to_add ? reader->to_add->chunk.bytes.size : 0;
  reader->to_list = NULL;
  if (!reader->has_ended && held <= LARGEST_OVERLAPPED_BYTES) {
    if (!peek_chunk(reader, held))
      return task_locate(task, "offset %" PRIu64, input->offset + held);
    if (!reader->has_ended) reader->to_list = &reader->slots[reader->to_add == reader->slots];
  }
  if (reader->to_add) reader->to_add->chunk.bytes.data = input->window.data; // peeking moves it
  if (reader->to_list) {
    JfrChunk *chunk = &reader->to_list->chunk;
    chunk->header = reader->header;
    chunk->bytes = text_head(text_from(input->window, held), (size_t)reader->header.size);
    chunk->offset = input->offset + held;
  }
  unsigned jobs = (unsigned)(reader->to_add != NULL) + (reader->to_list != NULL);
  if (jobs == 2 && parallel_halves(task, held, THREAD_WORTHY_BYTES) == 2)
    parallel_run(task, jobs, work_on_chunk, reader);
  else
    for (unsigned job = 0; job < jobs && task_ok(task); job++) work_on_chunk(task, reader, job);
  input_skip(input, held);
  reader->to_add = reader->to_list;
  return task_ok(task);
}

static bool read_jfr(Input *input, Builder *builder, const ReadOptions *options) {
  const Reduction *reduction = options->reduction;
  Reader reader = {.input = input};
  reader.slots[0].events.keeps_rows = reader.slots[1].events.keeps_rows =
      !reduction || !(reduction->forget & FORGET_TIMES) || !window_is_whole(reduction->window);
  jfr_samples_start(&reader.samples, builder);
  while (take_step(&reader) && (reader.to_add || !reader.has_ended)) continue;
  bool is_read = task_ok(input->task) && jfr_samples_finish(&reader.samples);
  jfr_samples_free(&reader.samples);
  for (size_t i = 0; i < COUNT_OF(reader.slots); i++) {
    jfr_events_free(&reader.slots[i].events);
    jfr_chunk_free(&reader.slots[i].chunk);
  }
  return is_read;
}

const Format JFR_FORMAT = {"jfr", probe_jfr, read_jfr};
