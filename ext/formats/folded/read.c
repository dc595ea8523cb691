// Reads folded stacks.
#include "formats/folded/read.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "base/parallel.h"
#include "formats/readers.h"

enum { SLICE_BYTES = 1 << 20 };

bool require_line_feeds(Input *input) {
  enum { LOOKED_AT_BYTES = 64 << 10 };
  Text start = input_peek(input, LOOKED_AT_BYTES);
  if (text_contains(start, TEXT("\n")) || !text_contains(text_trim(start), TEXT("\r")))
    return task_ok(input->task);
  return task_fail(input->task, "the lines end in CR alone; convert them with `tr '\\r' '\\n'`");
}

// ---- Stacks

bool folded_stacks_start(FoldedStacks *stacks, Builder *builder, Text metric, Text unit) {
  *stacks = (FoldedStacks){.builder = builder, .notes = builder, .root = NONE};
  builder_series(builder, SERIES_UNTIMED);
  stacks->metric = builder_metric(builder, metric, unit);
  return task_ok(builder->task);
}

void folded_stacks_free(FoldedStacks *stacks) {
  for (size_t i = 0; i < FOLDED_LANES; i++) {
    splitter_free(&stacks->lanes[i].splitter);
    VECTOR_FREE(&stacks->lanes[i].frame_by_name);
    VECTOR_FREE(&stacks->lanes[i].callsites);
  }
}

bool folded_stacks_set_root(FoldedStacks *stacks, Text name) {
  Builder *builder = stacks->builder;
  stacks->lanes[0].splitter.frame_ends.count = 0;
  stacks->root = builder_callsite(builder, NONE, builder_named_frame(builder, name));
  return task_ok(builder->task);
}

static uint32_t frame_named(Builder *builder, FoldedLane *lane, StringId id) {
  Indices *frames = &lane->frame_by_name;
  while (frames->count <= id)
    if (!VECTOR_PUSH(builder->task, frames, NONE)) return NONE;
  if (frames->items[id] == NONE)
    frames->items[id] = builder_named_frame(builder, pool_text(&lane->splitter.names, id));
  return frames->items[id];
}

static uint32_t stack_callsite(FoldedStacks *stacks, FoldedLane *lane, const SplitLine *line) {
  Builder *builder = stacks->builder;
  size_t depth = (size_t)line->shared_frames + line->other_frames;
  if (depth > LIMIT_STACK_DEPTH)
    task_fail(builder->task, "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
  if (!task_tick(builder->task, line->other_frames) ||
      !VECTOR_RESERVE(builder->task, &lane->callsites, depth))
    return NONE;
  uint32_t *callsites = lane->callsites.items;
  uint32_t callsite = line->shared_frames ? callsites[line->shared_frames - 1] : stacks->root;
  for (size_t level = line->shared_frames; level < depth; level++) {
    StringId name = lane->splitter.name_ids.items[lane->names_taken++];
    callsites[level] = callsite =
        builder_callsite(builder, callsite, frame_named(builder, lane, name));
  }
  return callsite;
}

static bool add_line(FoldedStacks *stacks, FoldedLane *lane, const Input *input, SplitLine *line) {
  Builder *builder = stacks->builder;
  if (line->kind == LINE_IGNORED) return true;
  if (line->kind == LINE_OTHER)
    return builder_skipped(stacks->notes, input->line, "%s: '%.*s'",
                           input->line_was_ended ? "no weight at the end of the line"
                                                 : "the last line is cut off before its weight",
                           TEXT_SHOWN(line->text));
  FoldedLine *parsed = &line->parsed;
  if (line->kind == LINE_TOO_HEAVY)
    task_fail(builder->task, "the weight %.*s overflows 64 bits", TEXT_SHOWN(parsed->weight));
  stacks->stack_count++;
  uint32_t series = builder->profile->metrics.items[stacks->metric].series;
  return (builder_align_decimals(builder, stacks->metric, &parsed->digits, parsed->decimals) &&
          builder_sample(builder, series, 0, stack_callsite(stacks, lane, line), 0,
                         &parsed->digits)) ||
         task_locate(builder->task, "line %" PRId64, input->line);
}

static FoldedLane *emptied(FoldedLane *lane) {
  lane->splitter.lines.count = lane->splitter.name_ids.count = lane->names_taken = 0;
  return lane;
}

bool folded_stacks_add(FoldedStacks *stacks, const Input *input, Text text) {
  FoldedLane *lane = emptied(&stacks->lanes[0]);
  return splitter_add(stacks->builder->task, &lane->splitter, text) &&
         add_line(stacks, lane, input, lane->splitter.lines.items);
}

// ---- The format

// difffolded.pl writes each stack once, with two weights. The first weight then looks like the end
// of a name, as in `main;thread 7 12`, so only the whole file can tell.
typedef struct {
  bool is_ruled_out;
  Pool stacks;
} TwoWeights;

static void two_weights_observe(Task *task, TwoWeights *suspicion, const SplitLine *line) {
  if (suspicion->is_ruled_out || line->kind != LINE_STACK) return;
  size_t known = suspicion->stacks.entries.count;
  Text stack = folded_line_less_number(&line->parsed);
  suspicion->is_ruled_out = !stack.size || pool_intern(task, &suspicion->stacks, stack) <= known;
}

// Whole lines, in one run for each lane that is used.
typedef struct {
  FoldedLane *lanes;
  Text runs[FOLDED_LANES];
  char line_end;
} Slice;

static void split_run(Task *task, void *shared, unsigned part) {
  Slice *slice = shared;
  Splitter *splitter = &emptied(&slice->lanes[part])->splitter;
  for (Text rest = slice->runs[part]; rest.size;) {
    Text line = text_split(&rest, slice->line_end);
    line.size -= text_ends_with(line, TEXT("\r"));
    if (!splitter_add(task, splitter, line)) return;
  }
}

static bool read_slice(Input *input, FoldedStacks *stacks, TwoWeights *suspicion, Text text) {
  Task *task = input->task;
  // A file whose lines end in CR alone arrives as one line with no end.
  Slice slice = {.lanes = stacks->lanes, .line_end = input->line_was_ended ? '\n' : '\r'};
  unsigned parts = parallel_parts(task, text.size, SLICE_BYTES / FOLDED_LANES - SLICE_BYTES / 16);
  if (parts > FOLDED_LANES) parts = FOLDED_LANES;
  for (unsigned part = 0; part < parts; part++) {
    Text rest = text_from(text, text.size / (parts - part));
    text_split(&rest, slice.line_end);
    slice.runs[part] = text_head(text, text.size - rest.size);
    text = rest;
  }
  parallel_run(task, parts, split_run, &slice);
  for (FoldedLane *lane = stacks->lanes; lane < stacks->lanes + parts; lane++) {
    for (size_t i = 0; i < lane->splitter.lines.count && task_ok(task); i++) {
      input->line++;
      two_weights_observe(task, suspicion, &lane->splitter.lines.items[i]);
      add_line(stacks, lane, input, &lane->splitter.lines.items[i]);
    }
  }
  return task_ok(task);
}

static bool read_lines(Input *input, FoldedStacks *stacks, TwoWeights *suspicion) {
  Text text;
  do {
    text = input_peek(input, SLICE_BYTES);
    if (text.size > SLICE_BYTES) text.size = SLICE_BYTES;
    while (text.size && text.data[text.size - 1] != '\n') text.size--;
    input->line_was_ended = true;
    input_skip(input, text.size);
    if (text.size) continue;
    if (!input_line(input, &text)) break; // the last line, or one longer than a slice
    input->line--;
  } while (read_slice(input, stacks, suspicion, text));
  return task_ok(input->task);
}

static bool folded_read(Input *input, Builder *builder, const ReadOptions *options) {
  const Profile *profile = builder->profile;
  const char *unit = options->unit ? options->unit : "count";
  const char *metric = strcmp(unit, "count") == 0 ? "samples" : "value";
  if (options->as_metric) metric = options->as_metric;
  FoldedStacks stacks;
  TwoWeights suspicion = {.is_ruled_out = options->format != NULL};
  if (folded_stacks_start(&stacks, builder, text_of(metric), text_of(unit)) &&
      read_lines(input, &stacks, &suspicion)) {
    if (!stacks.stack_count && profile->problems.count)
      task_fail(builder->task, "no line is a stack and its weight; line %" PRId64 ": %s",
                profile->problems.items[0].line,
                pool_string(&profile->strings, profile->problems.items[0].reason));
    if (!suspicion.is_ruled_out && stacks.stack_count > 1)
      task_fail(builder->task,
                "every line ends in two numbers, as in the output of difffolded.pl. Read the two "
                "profiles one by one and compare them with flamegraph_diff; or, if the first "
                "number is part of a name, pass {\"format\": \"folded\"}");
  }
  pool_free(&suspicion.stacks);
  folded_stacks_free(&stacks);
  return task_ok(builder->task);
}

// Any text may end a line in a number, so stacks must outweigh the other lines. Lines with several
// frames are better evidence.
static Probe folded_probe(Text start, bool is_all) {
  size_t evidence = 0, others = 0;
  for (Text rest = start; rest.size;) {
    Text text = text_split(&rest, '\n');
    if (!is_all && text.data + text.size == start.data + start.size) break;
    FoldedLine line;
    LineKind kind = folded_line_parse(text, &line);
    if (kind == LINE_IGNORED) continue;
    bool is_json_member = kind != LINE_OTHER && text_ends_with(line.stack, TEXT("\":"));
    if (kind == LINE_OTHER || is_json_member || memchr(text.data, '\0', text.size))
      others++;
    else
      evidence += text_contains(line.stack, TEXT(";")) ? 8 : 1;
  }
  if (!evidence && !others) return PROBE_NEED_MORE;
  return evidence >= others ? PROBE_YES : PROBE_NO;
}

const Format FOLDED_FORMAT = {"folded", folded_probe, folded_read};
