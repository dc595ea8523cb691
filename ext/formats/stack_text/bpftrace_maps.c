#include "formats/stack_text/bpftrace_maps.h"

Maps maps_start(StackText *text) { return (Maps){.text = text, .name.task = text->task}; }

bool maps_finish(Maps *maps) {
  if (!maps->metric_names.entries.count) stack_text_fail_if_skipped(maps->text);
  pool_free(&maps->metric_names);
  VECTOR_FREE(&maps->repeats);
  pool_free(&maps->passed_over);
  buffer_free(&maps->name);
  return task_ok(maps->text->task);
}

// ---- A metric for each map

// By bpftrace's custom. A bare `us` or `ns` might as well stand for a stack or a namespace.
static Text unit_of_map(Text name) {
  static const struct {
    const char *ending, *unit;
  } UNITS[] = {{"bytes", "bytes"},        {"nsecs", "nanoseconds"}, {"_ns", "nanoseconds"},
               {"usecs", "microseconds"}, {"_us", "microseconds"},  {"msecs", "milliseconds"},
               {"_ms", "milliseconds"}};
  for (size_t i = 0; i < COUNT_OF(UNITS); i++)
    if (text_ends_with(name, text_of(UNITS[i].ending))) return text_of(UNITS[i].unit);
  return TEXT("count");
}

// A metric called `count` would be taken for a heap's live objects.
static void keep_the_at_sign(Builder *builder, uint32_t metric, Text name) {
  Buffer whole = {.task = builder->task};
  buffer_append_char(&whole, '@');
  buffer_append(&whole, name);
  builder->profile->metrics.items[metric].name = builder_string(builder, buffer_text(&whole));
  buffer_free(&whole);
}

static uint32_t series_of_map(Maps *maps) {
  Builder *builder = maps->text->builder;
  Text name = maps->name.size ? buffer_text(&maps->name) : TEXT("samples");
  StringId id = pool_intern(builder->task, &maps->metric_names, name);
  if (id > maps->repeats.count && VECTOR_PUSH(builder->task, &maps->repeats, (Repeats){0})) {
    builder_series(builder, SERIES_UNTIMED);
    uint32_t metric = builder_metric(builder, name, unit_of_map(name));
    if (metric != NONE && metric_heap_role(builder->profile, metric) != NOT_HEAP)
      keep_the_at_sign(builder, metric, name);
  }
  return task_ok(builder->task) ? id - 1 : NONE;
}

// ---- Entries

void maps_open_entry(Maps *maps, Text name) {
  stack_text_forget(maps->text);
  maps->name.size = 0;
  buffer_append(&maps->name, name);
  maps->root = NONE;
  maps->hash = 0;
}

void maps_add_keys(Maps *maps, Text keys) {
  Builder *builder = maps->text->builder;
  stack_text_end_stack(maps->text);
  while (keys.size) {
    Text key = text_trim(text_split(&keys, ','));
    if (!key.size) continue;
    maps->hash = entry_hash_add(maps->hash, key);
    maps->root = builder_callsite(builder, maps->root, builder_named_frame(builder, key));
  }
}

void maps_add_frame(Maps *maps, Text frame) {
  maps->hash = entry_hash_add(maps->hash, frame);
  stack_text_push(maps->text, stack_text_frame(maps->text, frame, traced_frame_parse));
}

void maps_close_entry(Maps *maps, int64_t line, int64_t count) {
  StackText *text = maps->text;
  uint32_t series = series_of_map(maps);
  if (series == NONE) return;
  Text name = buffer_text(&maps->name);
  if (repeats_add(&maps->repeats.items[series], maps->hash, count))
    builder_problem(text->builder, line,
                    "the first stacks of the map @%.*s have come again, and are added up; that is "
                    "wrong for print() without clear()",
                    TEXT_SHOWN(name));
  builder_sample(text->builder, series, 0, stack_text_callsite(text, maps->root), 0, &count);
}

void maps_pass_over(Maps *maps, int64_t line, const char *why) {
  StackText *text = maps->text;
  Text name = buffer_text(&maps->name);
  if (!pool_find(&maps->passed_over, name) && pool_intern(text->task, &maps->passed_over, name))
    builder_skipped(text->builder, line, "the map @%.*s %s", TEXT_SHOWN(name), why);
}

bool keys_have_empty_stack(Text keys) {
  keys = text_trim(keys);
  return !keys.size || keys.data[0] == ',' || text_ends_with(keys, TEXT(",")) ||
         text_contains(keys, TEXT(", ,")) || text_contains(keys, TEXT(",,"));
}
