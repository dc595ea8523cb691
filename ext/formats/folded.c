// Reads folded stacks.
#include "formats/folded.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "base/pool_batch.h"
#include "formats/readers.h"

Text name_without_offset(Text name) {
  size_t end = name.size;
  while (end && (char_is_digit(name.data[end - 1]) ||
                 (name.data[end - 1] >= 'a' && name.data[end - 1] <= 'f')))
    end--;
  bool has_offset = end < name.size && end > 3 && text_ends_with(text_head(name, end), TEXT("+0x"));
  return has_offset ? text_head(name, end - 3) : name;
}

bool require_line_feeds(Input *input) {
  enum { LOOKED_AT_BYTES = 64 << 10 };
  Text start = input_peek(input, LOOKED_AT_BYTES);
  if (text_contains(start, TEXT("\n")) || !text_contains(text_trim(start), TEXT("\r")))
    return task_ok(input->task);
  return task_fail(input->task, "the lines end in CR alone; convert them with `tr '\\r' '\\n'`");
}

// ---- One line

typedef enum { LINE_IGNORED, LINE_STACK, LINE_TOO_HEAVY, LINE_OTHER } LineKind;

typedef struct {
  Text stack, weight;
  int64_t digits;
  unsigned decimals;
} FoldedLine;

// Takes the last word off a trimmed text.
static Text take_last_word(Text *text) {
  size_t start = text->size;
  while (start && !char_is_space(text->data[start - 1])) start--;
  Text word = text_from(*text, start);
  *text = text_trim(text_head(*text, start));
  return word;
}

static bool is_plain_number(Text word) {
  size_t digits = 0, points = 0;
  for (size_t i = 0; i < word.size; i++) {
    digits += char_is_digit(word.data[i]);
    points += word.data[i] == '.';
  }
  return digits && points <= 1 && digits + points + (word.data[0] == '-') == word.size;
}

static LineKind line_parse(Text text, FoldedLine *line) {
  Text trimmed = text_trim(text);
  if (!trimmed.size) return LINE_IGNORED;
  // `#<Class:Cart>;add 3` is a stack, and `# samples: 3` is not.
  size_t hashes = 0;
  while (hashes < trimmed.size && trimmed.data[hashes] == '#') hashes++;
  if (hashes && (hashes == trimmed.size || char_is_space(trimmed.data[hashes])))
    return LINE_IGNORED;
  line->stack = trimmed;
  line->weight = take_last_word(&line->stack);
  if (line->weight.data == text.data) return hashes ? LINE_IGNORED : LINE_OTHER;
  if (text_to_decimal(line->weight, &line->digits, &line->decimals)) return LINE_STACK;
  return hashes ? LINE_IGNORED : is_plain_number(line->weight) ? LINE_TOO_HEAVY : LINE_OTHER;
}

// ---- Stacks

bool folded_stacks_start(FoldedStacks *stacks, Builder *builder, Text metric, Text unit) {
  *stacks = (FoldedStacks){
      .builder = builder, .notes = builder, .root = NONE, .previous = {.task = builder->task}};
  builder_series(builder, SERIES_UNTIMED);
  stacks->metric = builder_metric(builder, metric, unit);
  return task_ok(builder->task);
}

void folded_stacks_free(FoldedStacks *stacks) {
  VECTOR_FREE(&stacks->frame_by_name);
  VECTOR_FREE(&stacks->levels);
  VECTOR_FREE(&stacks->names);
  VECTOR_FREE(&stacks->name_ids);
  buffer_free(&stacks->previous);
}

bool folded_stacks_set_root(FoldedStacks *stacks, Text name) {
  Builder *builder = stacks->builder;
  stacks->levels.count = 0;
  stacks->root = builder_callsite(builder, NONE, builder_named_frame(builder, name));
  return task_ok(builder->task);
}

static uint32_t frame_named(FoldedStacks *stacks, StringId id) {
  Builder *builder = stacks->builder;
  Indices *frames = &stacks->frame_by_name;
  while (frames->count <= id)
    if (!VECTOR_PUSH(builder->task, frames, NONE)) return NONE;
  if (frames->items[id] == NONE) frames->items[id] = builder_frame(builder, id, 0, 0, NULL, 0);
  return frames->items[id];
}

static size_t shared_prefix_size(Text a, Text b) {
  enum { STEP = 32 };
  size_t limit = a.size < b.size ? a.size : b.size, size = 0;
  while (size + STEP <= limit && memcmp(a.data + size, b.data + size, STEP) == 0) size += STEP;
  while (size < limit && a.data[size] == b.data[size]) size++;
  return size;
}

// Leaves the levels that this stack has in common with the one before, and remembers its text.
static void keep_shared_levels(FoldedStacks *stacks, Text stack) {
  size_t shared = shared_prefix_size(stack, buffer_text(&stacks->previous));
  bool ends_a_frame = shared == stack.size || stack.data[shared] == ';';
  while (stacks->levels.count &&
         stacks->levels.items[stacks->levels.count - 1].end >= shared + ends_a_frame)
    stacks->levels.count--;
  stacks->previous.size = shared;
  buffer_append(&stacks->previous, text_from(stack, shared));
}

// Adds a level, as yet without its callsite, and a name for each frame that follows the levels.
static bool split_frames(FoldedStacks *stacks, Text stack) {
  Task *task = stacks->builder->task;
  size_t start = stacks->levels.count ? stacks->levels.items[stacks->levels.count - 1].end + 1 : 0;
  stacks->names.count = 0;
  while (start <= stack.size) {
    if (stacks->levels.count == LIMIT_STACK_DEPTH)
      return task_fail(task, "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
    Text rest = text_from(stack, start);
    Text name = text_split(&rest, ';');
    if (!VECTOR_PUSH(task, &stacks->levels, (FoldedLevel){start + name.size, NONE}) ||
        !VECTOR_PUSH(task, &stacks->names, name.size ? name_without_offset(name) : (Text){0}))
      return false;
    start += name.size + 1;
  }
  return VECTOR_RESERVE(task, &stacks->name_ids, stacks->names.count);
}

static uint32_t stack_callsite(FoldedStacks *stacks, Text stack) {
  Builder *builder = stacks->builder;
  // heaptrack ends every frame with a semicolon, the last one too.
  if (text_ends_with(stack, TEXT(";"))) stack.size--;
  if (!stack.size) return stacks->root;
  keep_shared_levels(stacks, stack);
  size_t shared = stacks->levels.count;
  if (!split_frames(stacks, stack) ||
      !pool_intern_all(builder->task, &builder->profile->strings, stacks->names.items,
                       stacks->names.count, stacks->name_ids.items))
    return NONE;
  uint32_t callsite = shared ? stacks->levels.items[shared - 1].callsite : stacks->root;
  for (size_t i = 0; i < stacks->names.count; i++) {
    callsite = builder_callsite(builder, callsite, frame_named(stacks, stacks->name_ids.items[i]));
    stacks->levels.items[shared + i].callsite = callsite;
  }
  return callsite;
}

bool folded_stacks_add(FoldedStacks *stacks, const Input *input, Text text) {
  Builder *builder = stacks->builder;
  FoldedLine line;
  LineKind kind = line_parse(text, &line);
  if (kind == LINE_IGNORED) return true;
  if (kind == LINE_OTHER)
    return builder_skipped(stacks->notes, input->line, "%s: '%.*s'",
                           input->line_was_ended ? "no weight at the end of the line"
                                                 : "the last line is cut off before its weight",
                           TEXT_SHOWN(text));
  if (kind == LINE_TOO_HEAVY)
    task_fail(builder->task, "the weight %.*s overflows 64 bits", TEXT_SHOWN(line.weight));
  stacks->stack_count++;
  uint32_t series = builder->profile->metrics.items[stacks->metric].series;
  return (builder_align_decimals(builder, stacks->metric, &line.digits, line.decimals) &&
          builder_sample(builder, series, 0, stack_callsite(stacks, line.stack), 0,
                         &line.digits)) ||
         task_locate(builder->task, "line %" PRId64, input->line);
}

// ---- The format

// difffolded.pl writes each stack once, with two weights. The first weight then looks like the end
// of a name, as in `main;thread 7 12`, so only the whole file can tell.
typedef struct {
  bool is_ruled_out;
  Pool stacks;
} TwoWeights;

static void two_weights_observe(Task *task, TwoWeights *suspicion, Text text) {
  FoldedLine line;
  if (suspicion->is_ruled_out || line_parse(text, &line) != LINE_STACK) return;
  size_t known = suspicion->stacks.entries.count;
  suspicion->is_ruled_out = !is_plain_number(take_last_word(&line.stack)) || !line.stack.size ||
                            pool_intern(task, &suspicion->stacks, line.stack) <= known;
}

static bool read_lines(Input *input, FoldedStacks *stacks, TwoWeights *suspicion) {
  Text line;
  while (input_line(input, &line)) {
    // A file whose lines end in CR alone arrives as one line with no end.
    for (Text rest = line; rest.size; input->line += rest.size > 0) {
      line = text_split(&rest, input->line_was_ended ? '\n' : '\r');
      two_weights_observe(input->task, suspicion, line);
      if (!folded_stacks_add(stacks, input, line)) return false;
    }
  }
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
    LineKind kind = line_parse(text, &line);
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
