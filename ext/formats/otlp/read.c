// OpenTelemetry profiles: knows them from other protocol buffers, and cuts a file into exports.
#include <inttypes.h>

#include "base/bounds.h"
#include "formats/otlp/samples.h"
#include "formats/readers.h"

// The Collector's file exporter puts a big-endian length before each export.
enum { LENGTH_BYTES = 4 };

// A bare export starts with a tag, which as the first byte of a length would mean 160 MiB.
static bool starts_with_length(Text start) {
  return start.size && (unsigned char)start.data[0] < BYTES_TAG(DATA_RESOURCES);
}

static bool is_json(Text start) {
  start = text_trim(text_head(start, start.size < 64 ? start.size : 64));
  if (!text_starts_with(start, TEXT("{"))) return false;
  return text_starts_with(text_trim(text_from(start, 1)), TEXT("\"resourceProfiles\""));
}

// ---- The probe. pprof and Perfetto start with the same tags, and traces, metrics and logs have
// the same outer messages. Each step is YES for evidence, NO against, and NEED_MORE for neither.

// Its sample type is small numbers, where a span has an id and a metric a name. Spans are claimed
// too, so that they are refused by name and not read as an empty Perfetto trace.
static Probe judge_profile(Text profile) {
  if (message_is_span(profile)) return PROBE_YES;
  for (ProtoField field; proto_take_field(&profile, &field) == PROTO_FIELD;) {
    if (field.tag == FIXED64_TAG(OTLP_SAMPLES)) return PROBE_YES; // the start time, in 1.3
    if (proto_number(&field) != OTLP_SAMPLE_TYPE) continue;
    if (field.tag != BYTES_TAG(OTLP_SAMPLE_TYPE)) return PROBE_NO;
    ProtoField number;
    ProtoStatus status;
    Text rest = field.bytes;
    do status = proto_take_field(&rest, &number);
    while (status == PROTO_FIELD && number.tag <= VARINT_TAG(3) && (number.tag & 7) == WIRE_VARINT);
    if (status == PROTO_END && field.bytes.size) return PROBE_YES;
  }
  return PROBE_NEED_MORE;
}

// The next field, or as much of it as there is, of a message that has only messages and strings.
static bool take_message(Text *rest, uint32_t most, ProtoField *field, Probe *verdict) {
  ProtoStatus status = proto_take_field(rest, field);
  if (status == PROTO_CUT_OFF) rest->size = 0;
  if (status == PROTO_DAMAGED ||
      (field->tag && ((field->tag & 7) != WIRE_BYTES || proto_number(field) > most)))
    *verdict = PROBE_NO;
  return *verdict == PROBE_NEED_MORE && field->tag;
}

static Probe judge_resources(Text resources) {
  Probe verdict = PROBE_NEED_MORE;
  for (ProtoField scopes; take_message(&resources, 3, &scopes, &verdict);) {
    if (scopes.tag != BYTES_TAG(RESOURCES_SCOPES)) continue;
    for (ProtoField profile; take_message(&scopes.bytes, 3, &profile, &verdict);)
      if (profile.tag == BYTES_TAG(SCOPES_PROFILES)) verdict = judge_profile(profile.bytes);
  }
  return verdict;
}

// Its first string is the empty one.
static Probe judge_dictionary(Text dictionary) {
  Probe verdict = PROBE_NEED_MORE;
  for (ProtoField entry; take_message(&dictionary, TABLE_STACKS, &entry, &verdict);)
    if (entry.tag == BYTES_TAG(TABLE_STRINGS) && entry.bytes.data)
      return entry.value ? PROBE_NO : PROBE_YES;
  return verdict;
}

static Probe probe_otlp(Text start, bool is_all) {
  if (is_json(start)) return PROBE_YES;
  if (starts_with_length(start) && start.size > LENGTH_BYTES)
    start = text_from(start, LENGTH_BYTES);
  Probe verdict = PROBE_NEED_MORE;
  for (ProtoField field; take_message(&start, DATA_DICTIONARY, &field, &verdict);)
    verdict = field.tag == BYTES_TAG(DATA_RESOURCES) ? judge_resources(field.bytes)
                                                     : judge_dictionary(field.bytes);
  return verdict == PROBE_NEED_MORE && is_all ? PROBE_NO : verdict;
}

// ---- Reading.

// Exports that were appended to one file each have a dictionary, either first or last.
static void read_exports(Export *export, SampleKinds *kinds, Text bytes) {
  Task *task = export->task;
  bool leads = bytes.size && bytes.data[0] == BYTES_TAG(DATA_DICTIONARY), has_resources = false;
  size_t count = 0;
  while (bytes.size && task_ok(task)) {
    Text before = bytes;
    ProtoField field;
    if (proto_take_field(&(Text){bytes.data, bytes.size}, &field) == PROTO_CUT_OFF)
      task_fail(task, "the file is cut off inside this field");
    if (proto_next(task, &bytes, &field)) export_add(export, &field);
    has_resources = has_resources || field.tag == BYTES_TAG(DATA_RESOURCES);
    bool ends = !bytes.size ||
                (leads ? bytes.data[0] == BYTES_TAG(DATA_DICTIONARY) : export->has_dictionary);
    if (ends && !has_resources && (leads || count))
      task_fail(task,
                "a dictionary has no profiles: the file is cut off, or joins exports of two kinds");
    if (!export_locate(export, before) || !ends) continue;
    if (export_choose_layout(export)) export_add_samples(export, kinds);
    export_clear(export);
    has_resources = false;
    count++;
  }
}

// The dictionary may come last, so an export is held whole.
static Text peek_export(Input *input, bool has_length) {
  Task *task = input->task;
  size_t size = 0;
  if (has_length) {
    Text length = input_peek(input, LENGTH_BYTES);
    for (size_t i = 0; i < LENGTH_BYTES && i < length.size; i++)
      size = size << 8 | (unsigned char)length.data[i];
    if (size <= LIMIT_MESSAGE_BYTES &&
        input_peek(input, LENGTH_BYTES + size).size < LENGTH_BYTES + size)
      task_fail(task, "offset %" PRIu64 ": the file is cut off inside this export", input->offset);
    if (task_ok(task)) input_skip(input, LENGTH_BYTES);
  } else {
    do
      size =
          input_peek(input, size < LIMIT_MESSAGE_BYTES / 2 ? 2 * size + 1 : LIMIT_MESSAGE_BYTES + 1)
              .size;
    while (!input->exhausted && size <= LIMIT_MESSAGE_BYTES && task_ok(task));
  }
  if (size > LIMIT_MESSAGE_BYTES)
    task_fail(task, "offset %" PRIu64 ": an export is longer than the limit of %zu MiB",
              input->offset, LIMIT_MESSAGE_BYTES >> 20);
  return text_head(input->window, task_ok(task) ? size : 0);
}

static bool read_otlp(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Task *task = builder->task;
  Text start = input_peek(input, 64);
  if (is_json(start))
    return task_fail(task, "this is the protocol's JSON form; export it as protobuf, with `format: "
                           "proto` in the Collector's file exporter");
  if (!start.size) return task_fail(task, "offset 0: the input is empty");
  bool has_lengths = starts_with_length(start);
  Export export = {.builder = builder, .task = task, .text.task = task};
  SampleKinds kinds = {0};
  while (input_peek(input, 1).size && task_ok(task)) {
    Text bytes = peek_export(input, has_lengths);
    export.start = bytes.data;
    export.offset = input->offset;
    read_exports(&export, &kinds, bytes);
    input_skip(input, bytes.size);
  }
  export_clear(&export);
  if (!kinds.count && builder_series(builder, SERIES_UNTIMED) != NONE)
    builder_metric(builder, TEXT("samples"), TEXT("count"));
  VECTOR_FREE(&kinds);
  return task_ok(task);
}

const Format OTLP_FORMAT = {"otlp", probe_otlp, read_otlp};
