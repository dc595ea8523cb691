// Java Flight Recorder files, from the JDK and from async-profiler. Constants may follow the events
// that use them, so one chunk at a time is held in memory.
#include <inttypes.h>

#include "formats/jfr/events.h"
#include "formats/readers.h"

#define LARGEST_CHUNK_BYTES ((uint64_t)1 << 30)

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

// The chunk's bytes, or none on failure.
static Text peek_chunk(Input *input, JfrHeader header) {
  Task *task = input->task;
  if (header.size < JFR_HEADER_BYTES || header.ticks_per_second <= 0)
    task_fail(task, "a chunk's header is damaged");
  if (header.size > LARGEST_CHUNK_BYTES)
    task_fail(task, "a chunk is larger than the limit of 1 GiB");
  Text ahead = task_ok(task) ? input_peek(input, (size_t)header.size) : (Text){0};
  if (ahead.size < header.size)
    task_fail(task, "a chunk of %" PRIu64 " bytes is cut off after %zu", header.size, ahead.size);
  return task_ok(task) ? text_head(ahead, (size_t)header.size) : (Text){0};
}

// A recorder that was killed, or is still running, leaves events without their types and constants.
static bool pass_unfinished(Input *input, Builder *builder, bool is_first) {
  if (is_first)
    return task_fail(input->task, "offset 0: the recording is unfinished, so it has no stacks yet; "
                                  "stop it, or dump it with `jcmd PID JFR.dump`");
  return builder_skipped(builder, NO_NUMBER, "offset %" PRIu64 ": the rest is unfinished",
                         input->offset);
}

static bool read_chunks(Input *input, JfrChunk *chunk, JfrEvents *events) {
  Task *task = input->task;
  for (bool is_first = true;; is_first = false) {
    Text start = input_peek(input, JFR_HEADER_BYTES);
    if (!task_ok(task) || (!start.size && !is_first)) return task_ok(task);
    if (chunk->header.is_open && !text_starts_with(start, JFR_SIGNATURE))
      return pass_unfinished(input, events->builder, false);
    JfrHeader header = jfr_header(start);
    if (!check_start(task, start, header)) break;
    if (!header.metadata_at) return pass_unfinished(input, events->builder, is_first);
    Text bytes = peek_chunk(input, header);
    if (!bytes.size) break;
    if (!jfr_chunk_load(chunk, header, bytes, input->offset) || !jfr_events_read(events))
      return false;
    input_skip(input, bytes.size);
  }
  return task_locate(task, "offset %" PRIu64, input->offset);
}

static bool read_jfr(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  JfrChunk chunk = {.task = input->task};
  JfrEvents events;
  jfr_events_start(&events, builder, &chunk);
  bool is_read = read_chunks(input, &chunk, &events) && jfr_events_finish(&events);
  jfr_events_free(&events);
  jfr_chunk_free(&chunk);
  return is_read;
}

const Format JFR_FORMAT = {"jfr", probe_jfr, read_jfr};
