#include "model/profile.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/sort.h"

Profile *profile_new(Task *task) {
  Profile *profile = NEW(task, Profile, 1);
  if (profile && VECTOR_PUSH(task, &profile->mappings, (Mapping){0}) &&
      VECTOR_PUSH(task, &profile->processes, (Process){.pid = NO_NUMBER, .upid = NO_NUMBER}) &&
      VECTOR_PUSH(task, &profile->threads, (Thread){.tid = NO_NUMBER}) &&
      VECTOR_PUSH(task, &profile->origins, (Origin){.cpu = NO_NUMBER}))
    return profile;
  profile_free(profile);
  return NULL;
}

void profile_free(Profile *profile) {
  if (!profile) return;
  for (size_t i = 0; i < profile->series.count; i++) {
    memory_free(profile->series.items[i].ts);
    memory_free(profile->series.items[i].callsite);
    memory_free(profile->series.items[i].origin);
  }
  for (size_t i = 0; i < profile->metrics.count; i++) memory_free(profile->metrics.items[i].values);
  pool_free(&profile->strings);
  pool_free(&profile->label_sets);
  trie_free(&profile->callsites);
  id_index_free(&profile->callsite_ids);
  memory_free(profile->mappings.items);
  memory_free(profile->symbols.items);
  memory_free(profile->frames.items);
  memory_free(profile->processes.items);
  memory_free(profile->threads.items);
  memory_free(profile->origins.items);
  memory_free(profile->series.items);
  memory_free(profile->metrics.items);
  memory_free(profile->problems.items);
  memory_free(profile->metadata.items);
  memory_free(profile);
}

static void take_stacks(Profile *to, const Profile *from) {
  to->strings = from->strings;
  to->mappings = from->mappings;
  to->symbols = from->symbols;
  to->frames = from->frames;
  to->callsites = from->callsites;
}

void profile_swap_stacks(Profile *a, Profile *b) {
  Profile former = *a;
  take_stacks(a, b);
  take_stacks(b, &former);
}

StringId profile_printable(Task *task, Profile *profile, Text text) {
  if (!text.data) return NO_STRING;
  Buffer printable = {.task = task};
  buffer_append_printable(&printable, text);
  StringId id = pool_intern(task, &profile->strings, buffer_text(&printable));
  buffer_free(&printable);
  return id;
}

void profile_forget_empty_names(Profile *profile) {
  StringId empty = pool_find(&profile->strings, TEXT(""));
  if (!empty) return;
  for (size_t i = 0; i < profile->mappings.count; i++) {
    Mapping *mapping = &profile->mappings.items[i];
    if (mapping->name == empty) mapping->name = NO_STRING;
    if (mapping->build_id == empty) mapping->build_id = NO_STRING;
  }
  for (size_t i = 0; i < profile->symbols.count; i++)
    if (profile->symbols.items[i].name == empty) profile->symbols.items[i].name = NO_STRING;
  for (size_t i = 0; i < profile->frames.count; i++)
    if (profile->frames.items[i].name == empty) profile->frames.items[i].name = NO_STRING;
}

bool fail_for_strict(Task *task, int64_t line, const char *reason) {
  task_fail(task, "%s (an error because of the option strict)", reason);
  return line != NO_NUMBER && task_locate(task, "line %" PRId64, line);
}

bool profile_check_strict(Task *task, const Profile *profile) {
  if (!profile->skipped_count) return true;
  Problem first = profile->first_skipped;
  if (first.reason)
    return fail_for_strict(task, first.line, pool_string(&profile->strings, first.reason));
  return fail_for_strict(task, NO_NUMBER, "input was skipped when this profile was made");
}

uint32_t *profile_identify_threads(Task *task, const Profile *profile) {
  uint32_t *identities = NEW(task, uint32_t, profile->threads.count);
  Pool keys = {0};
  for (size_t i = 0; i < profile->threads.count && task_tick(task, 1); i++) {
    const Thread *thread = &profile->threads.items[i];
    const Process *process = &profile->processes.items[thread->process];
    int64_t key[] = {process->pid, process->pid_use, thread->tid,
                     thread->tid == NO_NUMBER ? (int64_t)i : 0};
    identities[i] = pool_intern(task, &keys, BYTES_OF(key));
  }
  pool_free(&keys);
  return identities;
}

Label profile_label(const Profile *profile, StringId labels, size_t index) {
  Label label;
  memcpy(&label, pool_string(&profile->label_sets, labels) + index * sizeof label, sizeof label);
  return label;
}

StringId profile_label_value(const Profile *profile, StringId labels, Text name) {
  for (size_t low = 0, high = profile_label_count(profile, labels); low < high;) {
    size_t middle = low + (high - low) / 2;
    Label label = profile_label(profile, labels, middle);
    int order = text_compare(profile_text(profile, label.name), name);
    if (!order) return label.value;
    if (order < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return NO_STRING;
}

int profile_compare_strings(const Profile *profile, StringId a, StringId b) {
  if (a == b || !a || !b) return number_compare(a, b);
  return text_compare(profile_text(profile, a), profile_text(profile, b));
}

int profile_compare_labels(const Profile *profile, StringId a, StringId b) {
  size_t count = profile_label_count(profile, a);
  int order = number_compare((int64_t)count, (int64_t)profile_label_count(profile, b));
  for (size_t i = 0; !order && i < count; i++) {
    Label left = profile_label(profile, a, i), right = profile_label(profile, b, i);
    order = profile_compare_strings(profile, left.name, right.name);
    if (!order) order = profile_compare_strings(profile, left.value, right.value);
  }
  return order;
}

Text profile_metadata(const Profile *profile, Text key) {
  for (size_t i = 0; i < profile->metadata.count; i++)
    if (text_equals(profile_text(profile, profile->metadata.items[i].name), key))
      return profile_text(profile, profile->metadata.items[i].value);
  return (Text){0};
}

// ---- Series.

bool series_reserve(Task *task, Profile *profile, uint32_t index, size_t total) {
  Series *series = &profile->series.items[index];
  if (total <= series->capacity) return true;
  size_t capacity = series->capacity;
  if (!vector_grow(task, &series->callsite, &capacity, total, sizeof *series->callsite) ||
      !memory_resize(task, &series->origin, capacity, sizeof *series->origin) ||
      (series->is_timed && !memory_resize(task, &series->ts, capacity, sizeof *series->ts)))
    return false;
  for (uint32_t i = 0; i < series->metric_count; i++) {
    Metric *metric = &profile->metrics.items[series->first_metric + i];
    if (metric->values && !memory_resize(task, &metric->values, capacity, sizeof *metric->values))
      return false;
  }
  series->capacity = capacity;
  return true;
}

bool metric_materialize(Task *task, const Profile *profile, Metric *metric) {
  if (metric->values) return true;
  const Series *series = &profile->series.items[metric->series];
  metric->values = NEW_UNSET(task, int64_t, series->capacity);
  for (size_t row = 0; metric->values && row < series->count; row++) metric->values[row] = 1;
  return metric->values != NULL;
}

bool series_sort(Task *task, Profile *profile, uint32_t index) {
  const Series *series = &profile->series.items[index];
  if (series->is_timed)
    return numbers_ascend(series->ts, series->count) ||
           series_sort_by(task, profile, index, series->ts);
  if (!series->is_summed) return true;
  int64_t *callsites = NEW_UNSET(task, int64_t, series->count);
  for (size_t row = 0; callsites && row < series->count; row++)
    callsites[row] = series->callsite[row];
  if (callsites && !numbers_ascend(callsites, series->count))
    series_sort_by(task, profile, index, callsites);
  memory_free(callsites);
  return task_ok(task);
}

bool series_sort_by(Task *task, Profile *profile, uint32_t index, const int64_t *keys) {
  Series *series = &profile->series.items[index];
  uint32_t *order = sort_by_key(task, keys, series->count);
  if (!order) return false;
  size_t count = series->capacity = series->count;
  void *spare = NULL;
  column_reorder_with(task, &series->ts, sizeof *series->ts, order, count, &spare);
  for (uint32_t i = 0; i < series->metric_count; i++)
    column_reorder_with(task, &profile->metrics.items[series->first_metric + i].values,
                        sizeof(int64_t), order, count, &spare);
  column_reorder_with(task, &series->callsite, sizeof *series->callsite, order, count, &spare);
  column_reorder_with(task, &series->origin, sizeof *series->origin, order, count, &spare);
  memory_free(spare);
  memory_free(order);
  return task_ok(task);
}

// ---- Time.

TimeRange window_times(Window window, bool is_heap) {
  TimeRange times = ALL_TIMES;
  if (is_heap && window.start == INT64_MAX) return (TimeRange){1, 0};
  if (window.start != NO_NUMBER) times.first = window.start + is_heap;
  if (window.end != NO_NUMBER) times.last = window.end - !is_heap;
  return times;
}

int64_t profile_first_time(const Profile *profile) {
  int64_t first = NO_NUMBER;
  for (size_t i = 0; i < profile->series.count; i++) {
    const Series *series = &profile->series.items[i];
    if (!series->is_timed) continue;
    size_t row = numbers_lower_bound(series->ts, series->count, NO_NUMBER + 1);
    if (row < series->count && (first == NO_NUMBER || series->ts[row] < first))
      first = series->ts[row];
  }
  return first;
}

int64_t profile_end_time(const Profile *profile) {
  int64_t end = NO_NUMBER;
  for (size_t i = 0; i < profile->series.count; i++) {
    const Series *series = &profile->series.items[i];
    if (!series->is_timed || !series->count) continue;
    int64_t reach = span_end(series->ts[series->count - 1], 1);
    if (reach > end) end = reach;
    for (size_t row = 0; series->has_spans && row < series->count; row++) {
      reach = span_end(series->ts[row],
                       metric_value(&profile->metrics.items[series->first_metric], row));
      if (reach > end) end = reach;
    }
  }
  return end;
}

void series_find_times(const Series *series, TimeRange times, size_t *begin, size_t *end) {
  *begin = 0;
  *end = series->is_timed || times_include(times, 0) ? series->count : 0;
  if (!series->is_timed) return;
  *begin = numbers_lower_bound(series->ts, series->count, times.first);
  if (times.last < INT64_MAX) *end = numbers_lower_bound(series->ts, series->count, times.last + 1);
  if (*end < *begin) *end = *begin;
}

// ---- Limits.

bool profile_check_stacks(Task *task, const Profile *profile) {
  const Trie *callsites = &profile->callsites;
  uint64_t most_functions = 1;
  for (size_t i = 0; i < profile->frames.count; i++)
    if (profile->frames.items[i].symbol_count > most_functions)
      most_functions = profile->frames.items[i].symbol_count;
  if (callsites->count * most_functions <= LIMIT_STACK_DEPTH) return task_ok(task);
  uint32_t *functions = NEW_UNSET(task, uint32_t, profile->frames.count); // fits the CPU's cache
  uint32_t *depth = NEW_UNSET(task, uint32_t, callsites->count);
  uint64_t inlined = 0;
  for (size_t i = 0; functions && i < profile->frames.count; i++)
    functions[i] = frame_function_count(&profile->frames.items[i]);
  for (size_t i = 0; i < callsites->count && task_tick(task, 1); i++) {
    uint32_t own = functions[callsites->key[i]];
    depth[i] = own + (callsites->parent[i] == NONE ? 0 : depth[callsites->parent[i]]);
    inlined += own - 1;
    if (depth[i] > LIMIT_STACK_DEPTH)
      task_fail(task, "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
    if (inlined > LIMIT_INLINED_CALLS)
      task_fail(task, "the stacks have more inlined calls than the limit of %d",
                LIMIT_INLINED_CALLS);
  }
  memory_free(functions);
  memory_free(depth);
  return task_ok(task);
}

static uint64_t size_of(const Profile *profile, StringId one, StringId other) {
  return profile_text(profile, one).size + profile_text(profile, other).size;
}

static uint64_t spelled_out_size(const Profile *profile) {
  uint64_t size = 0;
  for (size_t i = 0; i < profile->mappings.count; i++)
    size += size_of(profile, profile->mappings.items[i].name, profile->mappings.items[i].build_id);
  for (size_t i = 0; i < profile->symbols.count; i++)
    size += size_of(profile, profile->symbols.items[i].name, profile->symbols.items[i].source_file);
  for (size_t i = 0; i < profile->frames.count; i++)
    size +=
        size_of(profile, profile->frames.items[i].name, profile->frames.items[i].deobfuscated_name);
  for (size_t i = 0; i < profile->threads.count; i++) {
    const Thread *thread = &profile->threads.items[i];
    size += size_of(profile, thread->name, profile->processes.items[thread->process].name);
  }
  for (size_t i = 0; i < profile->processes.count; i++)
    size += profile_text(profile, profile->processes.items[i].cmdline).size;
  for (StringId set = 1; set < pool_id_limit(&profile->label_sets); set++)
    for (size_t i = 0; i < profile_label_count(profile, set); i++) {
      Label label = profile_label(profile, set, i);
      size += size_of(profile, label.name, label.value);
    }
  return size;
}

bool profile_check_names(Task *task, const Profile *profile) {
  enum { MOST_SAMPLING_BYTES = 1024 }; // the tables repeat these for each sample
  for (size_t i = 0; i < profile->origins.count; i++) {
    Sampling sampling = profile->origins.items[i].sampling;
    if (size_of(profile, sampling.cpu_mode, sampling.unwind_error) > MOST_SAMPLING_BYTES)
      return task_fail(task, "a sample's cpu_mode and unwind_error are longer than %d bytes",
                       MOST_SAMPLING_BYTES);
  }
  uint64_t spelled_out = spelled_out_size(profile), distinct = 0;
  if (spelled_out <= LIMIT_EXPANSION_BYTES) return true;
  for (StringId id = 1; id < pool_id_limit(&profile->strings); id++)
    distinct += profile_text(profile, id).size;
  return spelled_out <= LIMIT_EXPANSION_BYTES + distinct * LIMIT_NAME_REPEATS ||
         task_fail(task,
                   "long names repeat past the limit of %" PRIu64 " MiB plus %d times their size",
                   LIMIT_EXPANSION_BYTES >> 20, LIMIT_NAME_REPEATS);
}
