#include "formats/json/trace_samples.h"

#include <inttypes.h>

#include "base/sort.h"
#include "formats/json/v8_cpu.h"

void trace_samples_free(TraceSamples *samples) {
  pool_free(&samples->texts);
  VECTOR_FREE(&samples->frames);
  VECTOR_FREE(&samples->samples);
  VECTOR_FREE(&samples->times);
  VECTOR_FREE(&samples->incomplete);
}

// ---- Gathering.

// An id is a key in one place and may be a number in another. Words become negative numbers.
static int64_t frame_id(TraceSamples *samples, Text text) {
  int64_t id = 0;
  if (!text.size) return NO_NUMBER;
  if (text_to_integer(text, &id) && id >= 0) return id;
  if (text.size > JSON_KEY_BYTES) text.size = JSON_KEY_BYTES;
  return -(int64_t)pool_intern(samples->threads->builder->task, &samples->texts, text);
}

void trace_samples_read(TraceSamples *samples, Json *json) {
  for (JsonScope items = json_array(json); json_next(json, items);) {
    uint64_t offset = json_offset(json);
    ThreadKey thread = NO_THREAD_KEY;
    TraceSample sample = {.frame = NO_NUMBER, .cpu = NO_NUMBER};
    int64_t ts = NO_NUMBER;
    for (JsonScope members = json_object(json); json_next(json, members);) {
      if (JSON_AT(json, "ts"))
        json_scaled(json, MICROSECOND_DIGITS, &ts);
      else if (JSON_AT(json, "sf"))
        sample.frame = frame_id(samples, json_text(json));
      else if (JSON_AT(json, "pid"))
        trace_read_id(samples->threads, json, &thread.pid);
      else if (JSON_AT(json, "tid"))
        trace_read_id(samples->threads, json, &thread.tid);
      else if (JSON_AT(json, "cpu") && json_integer(json, &sample.cpu) && sample.cpu < 0)
        sample.cpu = NO_NUMBER;
    }
    if (ts == NO_NUMBER || sample.frame == NO_NUMBER || json->is_cut) {
      (void)VECTOR_PUSH(json->task, &samples->incomplete, (int64_t)offset);
      continue;
    }
    sample.track = trace_track(samples->threads, thread);
    if (VECTOR_PUSH(json->task, &samples->samples, sample))
      (void)VECTOR_PUSH(json->task, &samples->times, ts);
  }
}

// Takes ":DIGITS" off the end.
static bool drop_number(Text *text) {
  size_t end = text->size;
  while (end && char_is_digit(text->data[end - 1])) end--;
  if (!end || end == text->size || text->data[end - 1] != ':') return false;
  text->size = end - 1;
  return true;
}

// Hermes writes "NAME(URL:LINE:COLUMN)" with the place of the call, which would make a function
// of each call.
static void split_name(TraceSamples *samples, StackFrame *frame) {
  Task *task = samples->threads->builder->task;
  Text url = pool_text(&samples->texts, frame->name);
  if (!text_ends_with(url, TEXT(")"))) return;
  url.size--;
  for (int i = 0; i < 2; i++)
    if (!drop_number(&url)) return;
  Text name = text_split(&url, '(');
  if (!url.size) return;
  frame->url = pool_intern(task, &samples->texts, url);
  bool is_nameless = !name.size || text_equals(name, TEXT("anonymous"));
  frame->name = is_nameless ? NO_STRING : pool_intern(task, &samples->texts, name);
}

void trace_samples_read_frames(TraceSamples *samples, Json *json) {
  for (JsonScope entries = json_object(json); json_next(json, entries);) {
    StackFrame frame = {
        .id = frame_id(samples, json->key), .parent = NO_NUMBER, .offset = json_offset(json)};
    for (JsonScope members = json_object(json); json_next(json, members);) {
      if (JSON_AT(json, "name") && json_text(json).size)
        frame.name = pool_intern(json->task, &samples->texts, json->text);
      else if (JSON_AT(json, "parent"))
        frame.parent = frame_id(samples, json_text(json));
      else if (JSON_AT(json, "funcLine"))
        json_integer(json, &frame.line);
      else if (JSON_AT(json, "funcColumn"))
        json_integer(json, &frame.column);
      else if (JSON_AT(json, "funcVirtAddr"))
        json_integer(json, &frame.address);
    }
    if (frame.line > 0) split_name(samples, &frame);
    if (!json->is_cut) (void)VECTOR_PUSH(json->task, &samples->frames, frame);
  }
}

// ---- Building.

static uint32_t build_frame(TraceSamples *samples, const StackFrame *frame) {
  Builder *builder = samples->threads->builder;
  Symbol function = {.line = frame->line, .column = symbol_position(frame->column)};
  function.name = builder_string(builder, pool_text(&samples->texts, frame->name));
  function.source_file = builder_string(builder, pool_text(&samples->texts, frame->url));
  // Without debug information, only its place in the bytecode tells a function from its namesakes.
  if (frame->address > 0 && frame->line <= 0 && function.name)
    return builder_frame(builder, function.name, 0, (uint64_t)frame->address, NULL, 0);
  return javascript_frame(builder, function);
}

// The frames name their parents as V8's nodes do.
static void build_tree(TraceSamples *samples, V8Nodes *tree, IntMap *ids) {
  Task *task = tree->builder->task;
  for (size_t i = 0; i < samples->frames.count && task_tick(task, 1); i++) {
    const StackFrame *frame = &samples->frames.items[i];
    V8Node node = {.id = frame->id,
                   .parent_id = frame->parent,
                   .offset = frame->offset,
                   .frame = build_frame(samples, frame),
                   .parent = NONE};
    (void)VECTOR_PUSH(task, &tree->nodes, node);
  }
  V8NodeSpan all = {.nodes = {0, tree->nodes.count}};
  v8_nodes_declare(tree, all, ids);
  v8_nodes_link(tree, all, ids);
  v8_nodes_resolve(tree, all);
}

// For each sample, the next one of its thread, or else itself. NULL on failure.
static uint32_t *find_successors(TraceSamples *samples, const uint32_t *order) {
  Task *task = samples->threads->builder->task;
  uint32_t *successors = NEW(task, uint32_t, samples->times.count);
  uint32_t *next_on_track = memory_nones(task, samples->threads->keys.count);
  for (size_t i = samples->times.count; i-- > 0 && task_tick(task, 1);) {
    uint32_t *next = &next_on_track[samples->samples.items[order[i]].track];
    successors[order[i]] = *next == NONE ? order[i] : *next;
    *next = order[i];
  }
  memory_free(next_on_track);
  return successors;
}

static void add_samples(TraceSamples *samples, const V8Nodes *tree, const IntMap *ids) {
  Builder *builder = tree->builder;
  const int64_t *times = samples->times.items;
  uint32_t *order = sort_by_key(builder->task, times, samples->times.count);
  uint32_t *successors = order ? find_successors(samples, order) : NULL;
  TraceSample before = {.track = NONE};
  uint32_t origin = 0;
  builder_expect_samples(builder, 0, samples->times.count);
  for (size_t i = 0; successors && i < samples->times.count && task_tick(builder->task, 1); i++) {
    uint32_t row = order[i];
    TraceSample sample = samples->samples.items[row];
    if (sample.track != before.track || sample.cpu != before.cpu) {
      uint32_t thread = trace_thread(samples->threads, samples->threads->keys.items[sample.track]);
      origin = builder_origin(builder, thread, sample.cpu, NO_STRING);
    }
    before = sample;
    uint32_t node = int_map_get(ids, (uint64_t)sample.frame);
    uint32_t callsite = node == NONE ? v8_undeclared_callsite(builder, "a sample", sample.frame)
                                     : tree->nodes.items[node].callsite;
    int64_t values[] = {0, 1};
    if (__builtin_sub_overflow(times[successors[row]], times[row], &values[0]))
      task_fail(builder->task, "the samples' times overflow 64 bits");
    builder_sample(builder, 0, times[row], callsite, origin, values);
  }
  memory_free(order);
  memory_free(successors);
}

void trace_samples_build(TraceSamples *samples) {
  Builder *builder = samples->threads->builder;
  for (size_t i = 0; i < samples->incomplete.count && task_tick(builder->task, 1); i++)
    builder_skipped(builder, NO_NUMBER,
                    "the sample at offset %" PRId64 " has no usable \"ts\" or \"sf\"",
                    samples->incomplete.items[i]);
  builder_series(builder, SERIES_TIMED);
  builder_metric(builder, TEXT("wall"), TEXT("nanoseconds"));
  builder_metric(builder, TEXT("samples"), TEXT("count"));
  V8Nodes tree = {.builder = builder};
  IntMap ids = {0};
  build_tree(samples, &tree, &ids);
  if (task_ok(builder->task)) add_samples(samples, &tree, &ids);
  int_map_free(&ids);
  v8_nodes_free(&tree);
}
