#include "io/decoders.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>

#include "base/bounds.h"
#include "io/compression.h"

typedef struct {
  Input input;
  Inflater *inflater;
  iconv_t converter;
} Decoder;

static uint64_t bytes_taken_from_source(const Input *input) {
  while (input->upstream) input = input->upstream;
  return input->offset;
}

static size_t fill_inflated(Input *input, char *into, size_t room) {
  Inflater *inflater = ((Decoder *)input)->inflater;
  Input *packed = input->upstream;
  if (!inflater_within_limit(input->task, bytes_taken_from_source(input),
                             input->offset + input->window.size))
    return 0;
  while (task_tick(input->task, 1)) {
    Text ahead = input_peek(packed, 1), rest = ahead;
    size_t size = inflater_run(input->task, inflater, &rest, into, room);
    input_skip(packed, ahead.size - rest.size);
    if (task_ok(input->task) && !size && !ahead.size && !inflater_is_complete(inflater))
      task_fail(input->task, "the compressed data is cut off");
    if (!task_ok(input->task)) return task_locate(input->task, "offset %" PRIu64, packed->offset);
    if (size || !ahead.size) return size;
  }
  return 0;
}

static void close_inflater(Input *input) { inflater_free(((Decoder *)input)->inflater); }

static size_t fill_converted(Input *input, char *into, size_t room) {
  Text ahead = input_peek(input->upstream, 4);
  if (!ahead.size) return 0;
  char *from = (char *)ahead.data;
  size_t unread = ahead.size, unused = room;
  iconv(((Decoder *)input)->converter, &from, &unread, &into, &unused);
  input_skip(input->upstream, ahead.size - unread);
  if (unused == room)
    task_fail(input->task, "offset %" PRIu64 ": the text is not the UTF-16 that its mark announces",
              input->upstream->offset);
  return room - unused;
}

static void close_converter(Input *input) { iconv_close(((Decoder *)input)->converter); }

// On failure the task says so, and the input returned is still to be closed.
static Input *attach(Input *upstream, InputFill fill) {
  Decoder *decoder = NEW(upstream->task, Decoder, 1);
  if (!decoder) return upstream;
  decoder->input =
      (Input){.task = upstream->task, .fill = fill, .upstream = upstream, .descriptor = -1};
  return &decoder->input;
}

static Input *attach_inflater(Input *upstream, Compression compression) {
  Input *input = attach(upstream, fill_inflated);
  if (input == upstream) return input;
  ((Decoder *)input)->inflater = inflater_new(input->task, compression);
  input->close = close_inflater;
  return input;
}

static Input *attach_converter(Input *upstream, const char *encoding) {
  input_skip(upstream, 2);
  Input *input = attach(upstream, fill_converted);
  if (input == upstream) return input;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) {
    task_fail(input->task, "cannot convert from %s: %s", encoding, strerror(errno));
    return input;
  }
  ((Decoder *)input)->converter = converter;
  input->close = close_converter;
  return input;
}

static bool is_zstd(Text start) {
  bool skippable_frame = start.size >= 4 && (start.data[0] & 0xf0) == 0x50 &&
                         text_starts_with(text_from(start, 1), TEXT("\x2a\x4d\x18"));
  return skippable_frame || text_starts_with(start, TEXT("\x28\xb5\x2f\xfd"));
}

// Puts decoders in front of `input` for as long as it starts with a known signature. It takes the
// input over, also on failure.
static Input *attach_decoders(Input *input) {
  if (!input) return NULL;
  Task *task = input->task;
  Text start = input_peek(input, 4);
  for (int layers = 0; is_zstd(start) || text_starts_with(start, TEXT("\x1f\x8b")); layers++) {
    if (layers == LIMIT_COMPRESSION_LAYERS)
      task_fail(task, "compressed more than the limit of %d times over", layers);
    if (task_ok(task))
      input = attach_inflater(input, is_zstd(start) ? COMPRESSION_ZSTD : COMPRESSION_DEFLATE);
    start = task_ok(task) ? input_peek(input, 4) : TEXT("");
  }
  if (text_starts_with(start, TEXT("\xef\xbb\xbf")))
    input_skip(input, 3);
  else if (text_starts_with(start, TEXT("\xff\xfe")))
    input = attach_converter(input, "UTF-16LE");
  else if (text_starts_with(start, TEXT("\xfe\xff")))
    input = attach_converter(input, "UTF-16BE");
  if (task_ok(task)) return input;
  input_close(input);
  return NULL;
}

Input *input_open_file(Task *task, const char *path) {
  return attach_decoders(input_from_file(task, path));
}

Input *input_open_memory(Task *task, Text bytes) {
  return attach_decoders(input_from_memory(task, bytes));
}
