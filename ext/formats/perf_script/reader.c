// Reads the text of `perf script`: decides what each line is, and gathers lines into samples.
#include <inttypes.h>

#include "base/parallel.h"
#include "formats/perf_events.h"
#include "formats/perf_script/scanner.h"
#include "formats/perf_script/stacks.h"
#include "formats/perf_script/threads.h"
#include "formats/readers.h"

enum { LAYOUT_BYTES = 128 << 10, SLICE_BYTES = 1 << 20, WINDOW_BYTES = 4 * SLICE_BYTES };

typedef struct {
  bool is_open;
  bool has_own_frame; // the header's, which a call stack replaces
  bool saw_blank;     // after frames, so that more frames belong to a header that is missing
  bool is_double_spaced;
  int64_t line, ts, period;
  uint32_t series, origin;
  uint32_t callsite; // NONE while the frames are in the open stack
} Sample;

typedef struct {
  Input *input;
  Builder *builder;
  Layout layout;
  PerfEvents events;
  Stacks stacks;
  Threads threads;

  Sample sample;
  int64_t samples_opened;
  unsigned last_fields;
  bool in_file_header; // between the lines of `# ========`
  bool saw_recording;  // something that only a recording has, if not a sample

  // While the lines up to `scanned_end` are read, the scanner works on the slice after them.
  Scanner scanner;
  Scan scanned, scanning;
  uint64_t scanned_end;
  Text slice;
  Indices entry_by_line, callsite_by_stack; // by the scanner's ids; NONE until they were read
} Reader;

// ---- Samples

static bool sample_close(Reader *reader) {
  Sample *sample = &reader->sample;
  if (!sample->is_open) return true;
  sample->is_open = false;
  if (sample->callsite == NONE) sample->callsite = stacks_close(&reader->stacks);
  return perf_events_sample(&reader->events, sample->series, sample->ts, sample->callsite,
                            sample->origin, sample->period) ||
         task_locate(reader->builder->task, "line %" PRId64, sample->line);
}

static bool skip_line(Reader *reader, const char *why, Text text) {
  if (!reader->input->line_was_ended) why = "the last line is cut off";
  text = text_trim(text);
  return builder_skipped(reader->builder, reader->input->line, "%s: '%.*s'", why, TEXT_SHOWN(text));
}

// Whether the input ends in a frame that lacks fields which the frames before it had.
static bool frame_is_cut_off(const Reader *reader, Text text) {
  FrameLine frame;
  if (reader->input->line_was_ended || !frame_line_parse(text, &frame)) return false;
  if (frame.has_library || frame.is_inlined) return false;
  for (size_t i = 0; i < reader->stacks.entries.count; i++) {
    const StackEntry *entry = &reader->stacks.entries.items[i];
    if (entry->has_library || (entry->has_symbol && !frame.has_symbol)) return true;
  }
  return text_contains(text, TEXT(" (/")) || text_contains(text, TEXT(" (["));
}

static bool header_is_cut_off(const Reader *reader, const Header *header) {
  if (reader->input->line_was_ended) return false;
  bool lacks_fields = reader->last_fields & ~header->fields & ~(unsigned)FIELD_CPU;
  // Events may differ in their fields, so a header that got as far as naming one is whole.
  bool names_event =
      (header->fields & FIELD_EVENT) && !(reader->last_fields & ~header->fields & FIELD_FRAME);
  return (lacks_fields && !names_event) || frame_is_cut_off(reader, header->frame);
}

static bool sample_open(Reader *reader, const Header *header, Text text) {
  Builder *builder = reader->builder;
  if (!sample_close(reader)) return false;
  if (header_is_cut_off(reader, header)) return skip_line(reader, "", text);
  bool has_period = header->fields & FIELD_PERIOD, is_timed = header->fields & FIELD_TIME;
  Sample sample = {
      .is_open = true, .line = reader->input->line, .ts = header->ts, .callsite = NONE};
  if (has_period && !text_to_integer(header->period, &sample.period))
    return task_fail(builder->task, "line %" PRId64 ": the period %.*s overflows 64 bits",
                     sample.line, TEXT_SHOWN(header->period));
  sample.series = perf_events_series(&reader->events, header->event, has_period, is_timed);
  if (sample.series == NONE) return task_locate(builder->task, "line %" PRId64, sample.line);
  bool had_periods = builder->profile->series.items[sample.series].metric_count == 2;
  if (has_period != had_periods || is_timed != builder->summed.items[sample.series].had_times)
    return skip_line(reader, "not the fields that this event's first sample had", text);
  sample.origin = threads_origin(&reader->threads, header);
  sample.has_own_frame = header->frame.size && stacks_add_frame(&reader->stacks, header->frame);
  reader->sample = sample;
  reader->samples_opened++;
  reader->last_fields = header->fields;
  return task_ok(builder->task);
}

// ---- Lines

static bool is_metadata_key(Text key) {
  for (size_t i = 0; i < key.size; i++)
    if (key.data[i] != ' ' && (key.data[i] < 'a' || key.data[i] > 'z')) return false;
  return key.size > 0;
}

// `--header` prints `# KEY : VALUE`, and `# event : name = EVENT, ...` for each event.
static bool read_comment(Reader *reader, Text text) {
  if (text_starts_with(text, TEXT("# ========"))) reader->in_file_header = !reader->in_file_header;
  if (!reader->in_file_header) return true;
  Text value = text_from(text, 1);
  Text key = text_trim(text_split(&value, ':'));
  value = text_trim(value);
  if (!value.size || !is_metadata_key(key)) return true;
  reader->saw_recording = true;
  Buffer name = {.task = reader->builder->task};
  buffer_append(&name, key);
  if (text_equals(key, TEXT("event"))) {
    Text rest = value;
    text_split(&rest, '=');
    Text event = word_take(&rest).text;
    buffer_append_char(&name, ' ');
    buffer_append(&name, text_head(event, event.size - text_ends_with(event, TEXT(","))));
  }
  builder_metadata(reader->builder, buffer_text(&name), value);
  buffer_free(&name);
  return task_ok(reader->builder->task);
}

static bool read_blank(Reader *reader) {
  Sample *sample = &reader->sample;
  if (!reader->layout.has_headers) return sample_close(reader);
  bool has_stack = sample->callsite != NONE || reader->stacks.open.count;
  sample->is_double_spaced = sample->is_double_spaced || !has_stack;
  sample->saw_blank = true;
  return true;
}

static bool takes_frames(const Sample *sample) {
  return sample->is_open && sample->callsite == NONE &&
         (!sample->saw_blank || sample->is_double_spaced);
}

// A stray line inside a stack leaves the sample open. After one it may be a damaged header, whose
// frames must not go to the sample before.
static bool read_stray(Reader *reader, Text text) {
  if (line_is_extra(text)) return true;
  return (!reader->sample.saw_blank || sample_close(reader)) &&
         skip_line(reader, "neither a sample nor a frame", text);
}

static bool read_frame(Reader *reader, Text text) {
  Sample *sample = &reader->sample;
  if (frame_is_cut_off(reader, text)) return skip_line(reader, "", text);
  if (!takes_frames(sample) || sample->has_own_frame) {
    FrameLine frame;
    if (line_is_extra(text) || !frame_line_parse(text, &frame)) return read_stray(reader, text);
    Header nothing = header_parse(TEXT(""), false);
    if (!reader->layout.has_headers && !sample_open(reader, &nothing, text)) return false;
    if (!takes_frames(sample)) return skip_line(reader, "a frame outside any sample", text);
    reader->stacks.open.count = 0;
    sample->has_own_frame = false;
  }
  if (stacks_add_frame(&reader->stacks, text)) return true;
  if (!task_ok(reader->builder->task)) return false;
  // Where nothing else parts the samples, further fields stand in the blank line's place.
  if (!reader->layout.has_headers && line_is_extra(text)) return sample_close(reader);
  return read_stray(reader, text);
}

// Without a time to go by, a header must have the fields that the file began with.
static bool is_untimed_header(const Reader *reader, const Header *header, Text text) {
  const Layout *layout = &reader->layout;
  if ((header->fields & FIELD_EVENT) && header->tid_is_certain) return true;
  if (!layout->has_headers || header->fields != layout->fields) return false;
  bool is_only_a_name = !header->fields;
  return !is_only_a_name || (!char_is_space(text.data[0]) && header->comm.size <= 16);
}

static bool read_line(Reader *reader, Text text) {
  if ((!text.size || char_is_space(text.data[text.size - 1])) && !text_trim(text).size)
    return read_blank(reader);
  if (text.data[0] == '\t') return read_frame(reader, text);
  if (line_is_comment(text)) return read_comment(reader, text);

  Header header = header_parse(text, reader->layout.has_tids);
  if (header.side_event.size) {
    reader->saw_recording = true;
    return sample_close(reader) && threads_observe(&reader->threads, &header);
  }
  if (header.fields & FIELD_TIME) return sample_open(reader, &header, text);
  bool is_indented = text.data[0] == ' ';
  bool may_be_source = text.size > 2 && text.data[2] != ' ' && !header.tid_is_certain;
  if (may_be_source && takes_frames(&reader->sample) && stacks_add_source(&reader->stacks, text))
    return true;
  if (is_untimed_header(reader, &header, text)) return sample_open(reader, &header, text);
  if (is_indented) return read_frame(reader, text);
  return text.data[0] == '#' || read_stray(reader, text);
}

// ---- Stacks that were read before

static uint32_t *item_by_id(Task *task, Indices *items, StringId id) {
  while (items->count <= id)
    if (!VECTOR_PUSH(task, items, NONE)) return NULL;
  return &items->items[id];
}

static bool read_scanned_line(Reader *reader, StringId id, uint32_t size) {
  Input *input = reader->input;
  Indices *open = &reader->stacks.open;
  uint32_t *entry = item_by_id(input->task, &reader->entry_by_line, id);
  if (!entry) return false;
  if (*entry != NONE && takes_frames(&reader->sample) && !reader->sample.has_own_frame) {
    input->line++;
    input_skip(input, size);
    return VECTOR_PUSH(input->task, open, *entry);
  }
  size_t depth = open->count;
  Text line;
  if (!input_line(input, &line) || !read_line(reader, line)) return false;
  if (line.data[0] == '\t' && open->count == depth + 1) *entry = open->items[depth];
  return true;
}

// Has the effect of read_line on each line of a stack that directly follows its header, or leaves
// those lines unread.
static bool read_scanned_stack(Reader *reader, const ScannedStack *stack) {
  Input *input = reader->input;
  Sample *sample = &reader->sample;
  uint32_t *callsite = item_by_id(input->task, &reader->callsite_by_stack, stack->id);
  if (!callsite) return false;
  if (*callsite != NONE) {
    reader->stacks.open.count = 0;
    sample->callsite = *callsite;
    input->line += stack->line_count;
    input_skip(input, stack->size);
    return true;
  }
  if (stack->first_line == NONE) return true;
  int64_t header_line = sample->line, problems = reader->builder->profile->problem_count;
  for (size_t i = stack->first_line; i < stack->first_line + stack->line_count; i++)
    if (!read_scanned_line(reader, reader->scanned.line_ids.items[i],
                           reader->scanned.line_sizes.items[i]))
      return false;
  bool held_only_frames = takes_frames(sample) && sample->line == header_line &&
                          !sample->has_own_frame && !sample->saw_blank &&
                          problems == reader->builder->profile->problem_count;
  if (held_only_frames) sample->callsite = *callsite = stacks_close(&reader->stacks);
  return task_ok(input->task);
}

static void read_scanned_lines(Reader *reader) {
  Input *input = reader->input;
  const Scan *scan = &reader->scanned;
  Text line;
  for (size_t next = 0; input->offset < reader->scanned_end;) {
    if (!input_line(input, &line) || !read_line(reader, line)) return;
    if (!reader->sample.is_open || reader->sample.line != input->line) continue;
    while (next < scan->stacks.count && scan->stacks.items[next].offset < input->offset) next++;
    if (next < scan->stacks.count && scan->stacks.items[next].offset == input->offset &&
        line.data[0] != '\t' && !read_scanned_stack(reader, &scan->stacks.items[next]))
      return;
  }
}

// ---- The input

static void run_part(Task *task, void *shared, unsigned part) {
  Reader *reader = shared;
  if (part == 0)
    read_scanned_lines(reader);
  else
    scanner_run(task, &reader->scanner, reader->slice, reader->scanned_end, &reader->scanning);
}

// The whole lines that follow what was scanned. They are in the window, so that reading the lines
// before them moves nothing.
static Text next_slice(Reader *reader) {
  Input *input = reader->input;
  size_t unread = (size_t)(reader->scanned_end - input->offset);
  if (input->window.size < unread + SLICE_BYTES) input_peek(input, WINDOW_BYTES);
  Text slice = text_from(input->window, unread);
  if (slice.size > SLICE_BYTES) slice.size = SLICE_BYTES;
  while (slice.size && slice.data[slice.size - 1] != '\n') slice.size--;
  return slice;
}

static bool read_lines(Reader *reader) {
  Input *input = reader->input;
  reader->scanned_end = input->offset;
  while (task_ok(input->task)) {
    reader->slice = next_slice(reader);
    bool has_lines = input->offset < reader->scanned_end;
    if (!reader->slice.size && !has_lines) { // a line that has no end, or fills a slice
      Text line;
      if (!input_line(input, &line) || !read_line(reader, line)) break;
      reader->scanned_end = input->offset;
      continue;
    }
    if (has_lines && reader->slice.size)
      parallel_run(input->task, 2, run_part, reader);
    else
      run_part(input->task, reader, !has_lines);
    Scan done = reader->scanned;
    reader->scanned = reader->scanning;
    reader->scanning = done;
    reader->scanned_end += reader->slice.size;
  }
  return task_ok(input->task) && sample_close(reader);
}

static bool finish(Reader *reader) {
  const Profile *profile = reader->builder->profile;
  if (!reader->samples_opened && !reader->saw_recording && profile->problems.count)
    return task_fail(reader->builder->task, "no line is a sample; line %" PRId64 ": %s",
                     profile->problems.items[0].line,
                     pool_string(&profile->strings, profile->problems.items[0].reason));
  threads_finish(&reader->threads);
  return perf_events_finish(&reader->events);
}

static bool perf_script_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Reader reader = {.input = input,
                   .builder = builder,
                   .events = {.builder = builder},
                   .stacks = {.builder = builder},
                   .threads = {.builder = builder}};
  // Comments and side events may fill the start, so look further until a sample is in sight.
  for (size_t wanted = LAYOUT_BYTES; wanted <= 64 * LAYOUT_BYTES; wanted *= 4) {
    Text start = input_peek(input, wanted);
    bool is_all = start.size < wanted;
    reader.layout = layout_infer(is_all ? start : text_head(start, wanted), is_all);
    if (is_all || reader.layout.has_headers) break;
  }
  if (read_lines(&reader)) finish(&reader);
  scanner_free(&reader.scanner);
  scan_free(&reader.scanned);
  scan_free(&reader.scanning);
  VECTOR_FREE(&reader.entry_by_line);
  VECTOR_FREE(&reader.callsite_by_stack);
  perf_events_free(&reader.events);
  stacks_free(&reader.stacks);
  threads_free(&reader.threads);
  return task_ok(builder->task);
}

static Probe perf_script_probe(Text start, bool is_all) {
  Layout layout = layout_infer(start, is_all);
  return layout.is_perf ? PROBE_YES : layout.saw_content ? PROBE_NO : PROBE_NEED_MORE;
}

const Format PERF_SCRIPT_FORMAT = {"perf-script", perf_script_probe, perf_script_read};
