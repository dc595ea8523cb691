// Writes folded stacks: each distinct stack once, in order of its names.
#include "base/sort.h"
#include "formats/writers.h"

typedef struct {
  Task *task;
  Pool names; // as written
  Trie stacks;
  int64_t *weights;
  // The order of the output. The roots are the children of one more node, after the others.
  uint32_t *first_child, *next_sibling;
} Folder;

// A name may not end its frame or its line, nor turn the line into a comment.
static StringId written_name(Folder *folder, Text name, Buffer *scratch) {
  scratch->size = 0;
  buffer_append(scratch, text_trim(name).size ? name : TEXT("[unknown]"));
  for (char *c = scratch->data; c && c < scratch->data + scratch->size; c++) {
    if (*c == ';') *c = ':';
    if (*c == '\n' || *c == '\r' || *c == '\0') *c = ' ';
  }
  if (!scratch->data) return NO_STRING;
  size_t start = 0;
  while (start < scratch->size && char_is_space(scratch->data[start])) start++;
  size_t end = start;
  while (end < scratch->size && scratch->data[end] == '#') end++;
  if (end == scratch->size)
    buffer_append_char(scratch, '_');
  else if (end > start && char_is_space(scratch->data[end]))
    scratch->data[end] = '_';
  return pool_intern(folder->task, &folder->names, buffer_text(scratch));
}

// Frames that differ in library or line have one name, so their stacks are merged again.
static bool merge_stacks(Folder *folder, const Profile *profile) {
  Task *task = folder->task;
  const Trie *callsites = &profile->callsites;
  StringId *names = NEW(task, StringId, profile->frames.count);
  uint32_t *nodes = NEW_UNSET(task, uint32_t, callsites->count);
  folder->weights = NEW(task, int64_t, callsites->count);
  trie_reserve(task, &folder->stacks, callsites->count);
  Buffer scratch = {.task = task};
  for (size_t i = 0; i < callsites->count && task_tick(task, 1); i++) {
    uint32_t frame = callsites->key[i], parent = callsites->parent[i];
    if (!names[frame]) {
      Symbol function = frame_function(profile, &profile->frames.items[frame], 0);
      names[frame] = written_name(folder, profile_text(profile, function.name), &scratch);
    }
    nodes[i] =
        trie_child(task, &folder->stacks, parent == NONE ? NONE : nodes[parent], names[frame]);
  }
  const Metric *metric = &profile->metrics.items[profile->default_metric];
  const Series *series = &profile->series.items[metric->series];
  for (size_t row = 0; row < series->count && task_tick(task, 1); row++)
    task_add(task, &folder->weights[nodes[series->callsite[row]]], metric_value(metric, row));
  trie_seal(&folder->stacks);
  buffer_free(&scratch);
  memory_free(nodes);
  memory_free(names);
  return task_ok(task);
}

static int compare_names(const void *context, uint32_t a, uint32_t b) {
  const Folder *folder = context;
  return text_compare(pool_text(&folder->names, folder->stacks.key[a]),
                      pool_text(&folder->names, folder->stacks.key[b]));
}

static bool sort_children(Folder *folder, size_t parent, Indices *children) {
  children->count = 0;
  for (uint32_t node = folder->first_child[parent]; node != NONE; node = folder->next_sibling[node])
    if (!VECTOR_PUSH(folder->task, children, node)) return false;
  if (children->count < 2) return true;
  sort_indices(folder->task, children->items, children->count, compare_names, folder);
  uint32_t next = NONE;
  for (size_t i = children->count; i-- > 0; next = children->items[i])
    folder->next_sibling[children->items[i]] = next;
  folder->first_child[parent] = next;
  return task_ok(folder->task);
}

static bool order_stacks(Folder *folder) {
  Task *task = folder->task;
  size_t count = folder->stacks.count;
  folder->first_child = memory_nones(task, count + 1);
  folder->next_sibling = NEW_UNSET(task, uint32_t, count);
  for (uint32_t node = 0; node < count && task_tick(task, 1); node++) {
    uint32_t parent = folder->stacks.parent[node];
    uint32_t *first = &folder->first_child[parent == NONE ? count : parent];
    folder->next_sibling[node] = *first;
    *first = node;
  }
  Indices children = {0};
  for (size_t parent = 0; parent <= count && task_tick(task, 1); parent++)
    sort_children(folder, parent, &children);
  VECTOR_FREE(&children);
  return task_ok(task);
}

static void write_lines(const Folder *folder, unsigned decimals, Buffer *out) {
  Buffer path = {.task = folder->task}; // each name is followed by `;`
  uint32_t node = folder->first_child[folder->stacks.count];
  while (node != NONE && task_tick(folder->task, 1)) {
    buffer_append(&path, pool_text(&folder->names, folder->stacks.key[node]));
    if (folder->weights[node]) {
      buffer_append(out, buffer_text(&path));
      buffer_append_char(out, ' ');
      buffer_append_decimal(out, folder->weights[node], decimals);
      buffer_append_char(out, '\n');
    }
    buffer_append_char(&path, ';');
    uint32_t next = folder->first_child[node];
    for (; next == NONE && node != NONE; node = folder->stacks.parent[node]) {
      path.size -= pool_text(&folder->names, folder->stacks.key[node]).size + 1;
      next = folder->next_sibling[node];
    }
    node = next;
  }
  buffer_free(&path);
}

bool folded_write(const Profile *profile, Buffer *out) {
  Folder folder = {.task = out->task};
  if (merge_stacks(&folder, profile) && order_stacks(&folder))
    write_lines(&folder, profile->metrics.items[profile->default_metric].decimals, out);
  pool_free(&folder.names);
  trie_free(&folder.stacks);
  memory_free(folder.weights);
  memory_free(folder.first_child);
  memory_free(folder.next_sibling);
  return task_ok(out->task);
}
