#include "formats/pprof/labels.h"

#include <inttypes.h>

#include "base/sort.h"

typedef enum { ROLE_PID, ROLE_PROCESS, ROLE_TID, ROLE_THREAD, ROLE_COUNT } Role;

// Our own label first, which users never see; then those of other profilers, which stay labels too.
static const char *const ROLE_NAMES[ROLE_COUNT][7] = {
    [ROLE_PID] = {PID_LABEL, "pid", "process_id", "process.pid"},
    [ROLE_PROCESS] = {PROCESS_LABEL, "process_name", "process.executable.name", "comm"},
    [ROLE_TID] = {TID_LABEL, "tid", "thread_id", "thread id", "thread.id"},
    [ROLE_THREAD] = {THREAD_LABEL, "thread_name", "thread name", "thread.name", "thread_comm",
                     "thread"},
};

typedef struct {
  Builder *builder;
  const RawProfile *raw;
  bool is_ours;
  VECTOR(Label) given, merged;
  Indices order;
  Buffer text;
} Resolver;

// A number becomes text, followed by its unit unless the label's name already says it.
static Label label_resolve(Resolver *resolver, const uint64_t *fields) {
  Builder *builder = resolver->builder;
  Label label = {raw_profile_string(builder->task, resolver->raw, fields[LABEL_KEY]),
                 raw_profile_string(builder->task, resolver->raw, fields[LABEL_STRING])};
  if (label.value || (!fields[LABEL_NUMBER] && !fields[LABEL_UNIT])) return label;
  StringId unit = raw_profile_string(builder->task, resolver->raw, fields[LABEL_UNIT]);
  resolver->text.size = 0;
  buffer_append_integer(&resolver->text, (int64_t)fields[LABEL_NUMBER]);
  if (unit != label.name && profile_text(builder->profile, unit).size) {
    buffer_append_char(&resolver->text, ' ');
    buffer_append(&resolver->text, profile_text(builder->profile, unit));
  }
  label.value = builder_string(builder, buffer_text(&resolver->text));
  return label;
}

static int compare_names(const void *context, uint32_t a, uint32_t b) {
  const Label *labels = context;
  return (labels[a].name > labels[b].name) - (labels[a].name < labels[b].name);
}

// Fills resolver->merged with one label for each name, its values joined by commas.
static bool merge_repeated(Resolver *resolver) {
  Builder *builder = resolver->builder;
  const Label *given = resolver->given.items;
  size_t count = resolver->given.count;
  resolver->merged.count = 0;
  if (!count) return task_ok(builder->task);
  if (!VECTOR_RESERVE(builder->task, &resolver->order, count)) return false;
  uint32_t *order = resolver->order.items;
  for (uint32_t i = 0; i < count; i++) order[i] = i;
  if (!sort_indices(builder->task, order, count, compare_names, given)) return false;
  for (size_t first = 0, end = 0; first < count; first = end) {
    Label label = given[order[first]];
    resolver->text.size = 0;
    while (end < count && given[order[end]].name == label.name) end++;
    if (end - first > 1) {
      for (size_t i = first; i < end; i++) {
        if (i > first) buffer_append_char(&resolver->text, ',');
        buffer_append(&resolver->text, profile_text(builder->profile, given[order[i]].value));
      }
      label.value = builder_string(builder, buffer_text(&resolver->text));
      task_tick(builder->task, resolver->text.size / 64);
    }
    if (!VECTOR_PUSH(builder->task, &resolver->merged, label)) return false;
  }
  return task_ok(builder->task);
}

// The value of the role's label, unless two of them disagree.
static StringId take_role(Resolver *resolver, Role role) {
  const char *const *names = ROLE_NAMES[role];
  StringId value = NO_STRING;
  bool is_ambiguous = false;
  for (size_t i = 0; i < resolver->merged.count; i++) {
    Label label = resolver->merged.items[i];
    Text name = profile_text(resolver->builder->profile, label.name);
    if (text_equals(name, text_of(names[0]))) {
      resolver->merged.items[i] = resolver->merged.items[--resolver->merged.count];
      return label.value;
    }
    for (size_t n = 1; !resolver->is_ours && names[n]; n++) {
      if (!text_equals(name, text_of(names[n]))) continue;
      is_ambiguous = is_ambiguous || (value && value != label.value);
      value = label.value;
    }
  }
  return is_ambiguous ? NO_STRING : value;
}

static int64_t take_number(Resolver *resolver, Role role) {
  Text text = profile_text(resolver->builder->profile, take_role(resolver, role));
  int64_t number = 0;
  return text.size && text_to_integer(text, &number) ? number : NO_NUMBER;
}

static uint32_t origin_resolve(Resolver *resolver, Text encoded) {
  Builder *builder = resolver->builder;
  Task *task = builder->task;
  resolver->given.count = 0;
  for (ProtoField field; proto_next(task, &encoded, &field);) {
    uint64_t fields[LABEL_FIELDS];
    if (!proto_read_numbers(task, field.bytes, fields, LABEL_FIELDS)) return NONE;
    Label label = label_resolve(resolver, fields);
    if (label.name && label.value && !VECTOR_PUSH(task, &resolver->given, label)) return NONE;
  }
  if (!merge_repeated(resolver)) return NONE;
  int64_t pid = take_number(resolver, ROLE_PID), tid = take_number(resolver, ROLE_TID);
  uint32_t process = builder_process(builder, pid, take_role(resolver, ROLE_PROCESS));
  uint32_t thread = builder_thread(builder, process, tid, take_role(resolver, ROLE_THREAD));
  StringId labels = builder_labels(builder, resolver->merged.items, resolver->merged.count);
  return builder_origin(builder, thread, NO_NUMBER, labels);
}

uint32_t *labels_to_origins(Builder *builder, const RawProfile *raw, bool is_ours) {
  Task *task = builder->task;
  Resolver resolver = {.builder = builder, .raw = raw, .is_ours = is_ours, .text = {.task = task}};
  uint32_t *origins = NEW(task, uint32_t, pool_id_limit(&raw->label_sets));
  for (StringId id = 1; origins && id < pool_id_limit(&raw->label_sets) && task_ok(task); id++) {
    origins[id] = origin_resolve(&resolver, pool_text(&raw->label_sets, id));
    if (!task_ok(task)) task_locate(task, "offset %" PRId64, raw->label_offsets.items[id - 1]);
  }
  memory_free(resolver.given.items);
  memory_free(resolver.merged.items);
  memory_free(resolver.order.items);
  buffer_free(&resolver.text);
  if (task_ok(task)) return origins;
  memory_free(origins);
  return NULL;
}
