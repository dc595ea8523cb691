// Reads the text of `perf script`. Every line could go through the parser, with the same result;
// the scanner spares it the lines and stacks that it has seen.
#include "base/parallel.h"
#include "formats/folded/read.h"
#include "formats/perf_script/parser.h"
#include "formats/perf_script/scanner.h"
#include "formats/readers.h"

enum { LAYOUT_BYTES = 128 << 10, MOST_LAYOUT_BYTES = 8 << 20 };
enum { SLICE_BYTES = 2 << 20, WINDOW_BYTES = 6 * SLICE_BYTES };

typedef struct {
  Input *input;
  Parser parser;

  // While the lines up to `scanned_end` are read, the scanner works on the slice after them.
  Scanner scanner;
  Scan scanned, scanning;
  uint64_t scanned_end;
  Text slice;
  Indices entry_by_line, callsite_by_stack; // by the scanner's ids; NONE until they were read
} Reader;

// ---- Stacks that were read before

static uint32_t *item_by_id(Task *task, Indices *items, StringId id) {
  while (items->count <= id)
    if (!VECTOR_PUSH(task, items, NONE)) return NULL;
  return &items->items[id];
}

static bool read_scanned_line(Reader *reader, StringId id, uint32_t size) {
  Input *input = reader->input;
  Indices *open = &reader->parser.stacks.open;
  uint32_t *entry = item_by_id(input->task, &reader->entry_by_line, id);
  if (!entry) return false;
  if (*entry != NONE && sample_takes_frames(&reader->parser.sample) &&
      !reader->parser.sample.has_own_frame) {
    input->line++;
    input_skip(input, size);
    return VECTOR_PUSH(input->task, open, *entry);
  }
  size_t depth = open->count;
  Text line;
  if (!input_line(input, &line)) return false;
  Stacks *stacks = &reader->parser.stacks;
  stacks->caller_recalls_line = line.data[0] == '\t' && *entry == NONE;
  if (parser_line(&reader->parser, line) && stacks->caller_recalls_line && open->count == depth + 1)
    *entry = open->items[depth];
  stacks->caller_recalls_line = false;
  return task_ok(input->task);
}

// Has the effect of parser_line on each line of a stack that directly follows its header, or leaves
// those lines unread.
static bool read_scanned_stack(Reader *reader, const ScannedStack *stack) {
  Input *input = reader->input;
  Sample *sample = &reader->parser.sample;
  uint32_t *callsite = item_by_id(input->task, &reader->callsite_by_stack, stack->id);
  if (!callsite) return false;
  if (*callsite != NONE) {
    reader->parser.stacks.open.count = 0;
    sample->callsite = *callsite;
    input->line += stack->line_count;
    input_skip(input, stack->size);
    return true;
  }
  if (stack->first_line == NONE) return true;
  int64_t header_line = sample->line, problems = reader->parser.builder->profile->problem_count;
  for (size_t i = stack->first_line; i < stack->first_line + stack->line_count; i++)
    if (!read_scanned_line(reader, reader->scanned.line_ids.items[i],
                           reader->scanned.line_sizes.items[i]))
      return false;
  bool held_only_frames = sample_takes_frames(sample) && sample->line == header_line &&
                          !sample->has_own_frame && !sample->saw_blank &&
                          problems == reader->parser.builder->profile->problem_count;
  if (held_only_frames) sample->callsite = *callsite = stacks_close(&reader->parser.stacks);
  return task_ok(input->task);
}

static void read_scanned_lines(Reader *reader) {
  Input *input = reader->input;
  const Scan *scan = &reader->scanned;
  Text line;
  for (size_t next = 0; input->offset < reader->scanned_end;) {
    if (!input_line(input, &line) || !parser_line(&reader->parser, line)) return;
    if (!reader->parser.sample.is_open || reader->parser.sample.line != input->line) continue;
    while (next < scan->stacks.count && scan->stacks.items[next].offset < input->offset) next++;
    if (next < scan->stacks.count && scan->stacks.items[next].offset == input->offset &&
        line.data[0] != '\t' && !read_scanned_stack(reader, &scan->stacks.items[next]))
      return;
  }
}

// ---- The input

static void run_part(Task *task, void *shared, unsigned part) {
  Reader *reader = shared;
  if (part == 0) {
    read_scanned_lines(reader);
    input_read_ahead(reader->input, reader->slice.size + SLICE_BYTES);
  } else {
    scanner_run(task, &reader->scanner, reader->slice, reader->scanned_end, &reader->scanning);
  }
}

// The whole lines that follow what was scanned. They are in the window, so that reading the lines
// before them moves nothing.
static Text next_slice(Reader *reader) {
  Input *input = reader->input;
  size_t unread = (size_t)(reader->scanned_end - input->offset);
  size_t wanted = unread + SLICE_BYTES;
  if (input->window.size < wanted) {
    input_fill_window(input, 0); // moves the window to the front of its storage
    input_read_ahead(input, wanted);
  }
  if (input->window.size < wanted) input_peek(input, WINDOW_BYTES); // grows the storage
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
      if (!input_line(input, &line) || !parser_line(&reader->parser, line)) break;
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
  return task_ok(input->task);
}

// Comments and side events may fill the start, so this looks further until a header is in sight.
static Layout read_layout(Input *input) {
  for (size_t wanted = LAYOUT_BYTES;; wanted *= 4) {
    Text start = input_peek(input, wanted);
    bool is_all = start.size < wanted;
    Layout layout = layout_infer(is_all ? start : text_head(start, wanted), is_all);
    if (is_all || layout.has_headers || wanted >= MOST_LAYOUT_BYTES) return layout;
  }
}

static bool perf_script_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Reader reader = {.input = input, .parser = parser_new(input, builder, read_layout(input))};
  if (require_line_feeds(input) && read_lines(&reader)) parser_finish(&reader.parser);
  parser_free(&reader.parser);
  scanner_free(&reader.scanner);
  scan_free(&reader.scanned);
  scan_free(&reader.scanning);
  VECTOR_FREE(&reader.entry_by_line);
  VECTOR_FREE(&reader.callsite_by_stack);
  return task_ok(builder->task);
}

static Probe perf_script_probe(Text start, bool is_all) {
  Layout layout = layout_infer(start, is_all);
  return layout.is_perf ? PROBE_YES : layout.saw_content ? PROBE_NO : PROBE_NEED_MORE;
}

const Format PERF_SCRIPT_FORMAT = {"perf-script", perf_script_probe, perf_script_read};
