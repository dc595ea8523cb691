// Writes folded stacks: each distinct stack once, in order of its names. A walk over the tree lays
// the lines out, and then every core fills in shares of them.
#include "formats/folded/write.h"

#include <stdatomic.h>

#include "base/bounds.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "query/calls/weighted_tree.h"
#include "view/filter.h"

enum { SHARE_BYTES = 4 << 20 };

// Sizes and places are in bytes, and fit as the output is limited.
typedef struct {
  uint32_t node;
  uint32_t start;       // in the output
  uint32_t stack_size;  // with the space after it
  uint32_t shared_size; // of the first frames and their semicolons, which the line before has too
  uint32_t tail_start;  // in `tails`
} Line;

// Siblings that wait for the walk.
typedef struct {
  size_t first;     // in `waiting`; they end where the next level starts
  size_t path_size; // of their parent's stack and a semicolon
} Level;

typedef struct {
  Task *task;
  WeightedTree weighted;
  const uint32_t *function, *parent; // by node. A parent is never one that the filters hide
  int64_t *weights;                  // by node
  uint32_t *shown_parents;           // what `parent` points to if there are filters
  Children children;

  Pool names;          // as written
  uint32_t *name_rank; // by function: equal for equal names, and ascending with them
  Text *name;          // by function

  Indices waiting; // the next node last
  VECTOR(Level) levels;
  VECTOR(Line) lines; // and one more that marks the end
  Buffer tails;       // each line's weight and line feed
  size_t size;
  char *output;
  atomic_size_t next_share; // its place in the output
} Folder;

// ---- Names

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

static int compare_names(const void *names, uint32_t a, uint32_t b) {
  return text_compare(pool_text(names, a), pool_text(names, b));
}

static bool rank_names(Folder *folder, Granularity granularity) {
  Task *task = folder->task;
  const Functions *functions = folder->weighted.shaped.functions;
  folder->name = NEW_UNSET(task, Text, functions->count);
  folder->name_rank = NEW_UNSET(task, uint32_t, functions->count);
  StringId *ids = NEW_UNSET(task, StringId, functions->count);
  Buffer label = {.task = task}, scratch = {.task = task};
  for (size_t i = 0; i < functions->count && task_tick(task, 1); i++) {
    label.size = 0;
    append_function_label(&label, &functions->items[i], granularity);
    ids[i] = written_name(folder, buffer_text(&label), &scratch);
  }
  size_t count = folder->names.entries.count;
  StringId *sorted = NEW_UNSET(task, StringId, count);
  uint32_t *rank_by_id = NEW_UNSET(task, uint32_t, count + 1);
  for (uint32_t i = 0; i < count && task_ok(task); i++) sorted[i] = i + 1;
  if (task_ok(task) && sort_indices(task, sorted, count, compare_names, &folder->names)) {
    for (uint32_t rank = 0; rank < count; rank++) rank_by_id[sorted[rank]] = rank;
    for (size_t i = 0; i < functions->count; i++) {
      folder->name[i] = pool_text(&folder->names, ids[i]);
      folder->name_rank[i] = rank_by_id[ids[i]];
    }
  }
  buffer_free(&label);
  buffer_free(&scratch);
  memory_free(ids);
  memory_free(sorted);
  memory_free(rank_by_id);
  return task_ok(task);
}

// ---- Laying the lines out

// Hidden nodes hand their weights and their children to the nearest that is kept.
static bool link_filtered_nodes(Folder *folder, const Forest *forest, const Filters *filters) {
  Task *task = folder->task;
  Filtered filtered;
  bool *is_kept = NEW_UNSET(task, bool, forest->count);
  folder->parent = folder->shown_parents = NEW_UNSET(task, uint32_t, forest->count);
  filter_forest(task, forest, filters, &filtered);
  for (uint32_t node = 0; node < forest->count && task_tick(task, 1); node++) {
    uint32_t parent = forest->parent[node];
    folder->shown_parents[node] = parent == NONE ? NONE : filtered.kept[parent];
    is_kept[node] = filtered.kept[node] == node;
    if (!filtered.counts[node])
      folder->weights[node] = 0;
    else if (!is_kept[node])
      task_add(task, &folder->weights[filtered.kept[node]], folder->weights[node]);
  }
  if (task_ok(task)) children_link(task, folder->parent, forest->count, is_kept, &folder->children);
  filtered_free(&filtered);
  memory_free(is_kept);
  return task_ok(task);
}

static bool link_nodes(Folder *folder, const Filters *filters) {
  Forest forest = shaped_tree_forest(&folder->weighted.shaped);
  folder->function = forest.frame;
  folder->parent = forest.parent;
  folder->weights = folder->weighted.self.items;
  return filters_are_empty(filters)
             ? children_link(folder->task, forest.parent, forest.count, NULL, &folder->children)
             : link_filtered_nodes(folder, &forest, filters);
}

static uint32_t rank_of(const Folder *folder, uint32_t node) {
  return folder->name_rank[folder->function[node]];
}

static Text name_of(const Folder *folder, uint32_t node) {
  return folder->name[folder->function[node]];
}

static int compare_ranks_descending(const void *folder, uint32_t a, uint32_t b) {
  return (rank_of(folder, a) < rank_of(folder, b)) - (rank_of(folder, a) > rank_of(folder, b));
}

// Makes a level of the nodes in this list of siblings, if there are any.
static bool add_level(Folder *folder, uint32_t first_sibling, size_t path_size) {
  Task *task = folder->task;
  Indices *waiting = &folder->waiting;
  size_t first = waiting->count;
  for (uint32_t node = first_sibling; node != NONE; node = folder->children.next_sibling[node])
    if (!VECTOR_PUSH(task, waiting, node)) return false;
  size_t count = waiting->count - first;
  if (count > 1)
    sort_indices(task, waiting->items + first, count, compare_ranks_descending, folder);
  return !count || VECTOR_PUSH(task, &folder->levels, (Level){first, path_size});
}

// Takes the next node off the innermost level. Functions that differ in library have one
// name, so it gets the weights and the children of its siblings of that name.
static uint32_t take_merged_node(Folder *folder) {
  Indices *waiting = &folder->waiting;
  size_t first = folder->levels.items[folder->levels.count - 1].first;
  uint32_t node = waiting->items[--waiting->count];
  while (waiting->count > first &&
         rank_of(folder, waiting->items[waiting->count - 1]) == rank_of(folder, node)) {
    uint32_t twin = waiting->items[--waiting->count];
    task_add(folder->task, &folder->weights[node], folder->weights[twin]);
    for (uint32_t child = folder->children.first[twin], next; child != NONE; child = next) {
      next = folder->children.next_sibling[child];
      folder->children.next_sibling[child] = folder->children.first[node];
      folder->children.first[node] = child;
    }
  }
  if (waiting->count == first) folder->levels.count--;
  return node;
}

static bool add_line(Folder *folder, uint32_t node, size_t stack_size, size_t shared_size) {
  Line line = {node, (uint32_t)folder->size, (uint32_t)stack_size, (uint32_t)shared_size,
               (uint32_t)folder->tails.size};
  buffer_append_decimal(&folder->tails, folder->weights[node], folder->weighted.decimals);
  buffer_append_char(&folder->tails, '\n');
  folder->size += stack_size + folder->tails.size - line.tail_start;
  return VECTOR_PUSH(folder->task, &folder->lines, line);
}

// Stops early once the size is past the limit.
static bool lay_lines_out(Folder *folder) {
  Task *task = folder->task;
  size_t shared_size = 0;
  add_level(folder, folder->children.first_root, 0);
  while (folder->levels.count && folder->size <= LIMIT_OUTPUT_BYTES && task_tick(task, 1)) {
    size_t path_size = folder->levels.items[folder->levels.count - 1].path_size;
    if (path_size < shared_size) shared_size = path_size;
    for (uint32_t node = take_merged_node(folder), child;; node = child) {
      path_size += name_of(folder, node).size + 1;
      if (folder->weights[node]) {
        if (!add_line(folder, node, path_size, shared_size)) return false;
        shared_size = path_size;
      }
      child = folder->children.first[node];
      if (child == NONE || folder->size > LIMIT_OUTPUT_BYTES || !task_tick(task, 1)) break;
      if (folder->children.next_sibling[child] == NONE) continue; // an only child needs no level
      add_level(folder, child, path_size);
      break;
    }
  }
  Line end = {.start = (uint32_t)folder->size, .tail_start = (uint32_t)folder->tails.size};
  return task_ok(task) && VECTOR_PUSH(task, &folder->lines, end);
}

// ---- Filling them in

// Copies the start from the line before, and writes the other frames from the leaf up.
static void write_line(const Folder *folder, const Line *line, bool is_first) {
  char *text = folder->output + line->start;
  size_t shared_size = is_first ? 0 : line->shared_size;
  if (shared_size) {
    memcpy(text, folder->output + line[-1].start, shared_size);
    text[shared_size - 1] = ';';
  }
  uint32_t node = line->node;
  for (size_t end = line->stack_size; end > shared_size;) {
    Text name = name_of(folder, node);
    text[end - 1] = ';';
    end -= name.size + 1;
    memcpy(text + end, name.data, name.size);
    node = folder->parent[node];
  }
  text[line->stack_size - 1] = ' ';
  memcpy(text + line->stack_size, folder->tails.data + line->tail_start,
         line[1].tail_start - line->tail_start);
}

static const Line *first_line_from(const Folder *folder, size_t start) {
  size_t low = 0, high = folder->lines.count - 1;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (folder->lines.items[middle].start < start)
      low = middle + 1;
    else
      high = middle;
  }
  return &folder->lines.items[low];
}

// Threads take shares as they get to them, since fresh memory can keep one waiting for long.
static void write_shares(Task *task, void *shared, unsigned part) {
  (void)part;
  Folder *folder = shared;
  while (task_poll(task)) {
    size_t start = atomic_fetch_add(&folder->next_share, SHARE_BYTES);
    if (start >= folder->size) return;
    const Line *first = first_line_from(folder, start);
    const Line *end = first_line_from(folder, start + SHARE_BYTES);
    for (const Line *line = first; line < end; line++) write_line(folder, line, line == first);
  }
}

bool folded_write(IndexedProfile *source, const Query *query, Buffer *out) {
  Task *task = out->task;
  Folder folder = {.task = task, .tails = {.task = task}};
  if (weighted_tree_build(task, source, &query->selection, &query->shape, WITHOUT_TOTALS,
                          &folder.weighted) &&
      rank_names(&folder, query->shape.granularity) && link_nodes(&folder, &query->filters))
    lay_lines_out(&folder);
  children_free(&folder.children);
  folder.output = task_ok(task) ? buffer_reserve(out, folder.size) : NULL;
  unsigned parts = parallel_parts(task, folder.size + SHARE_BYTES - 1, SHARE_BYTES);
  if (folder.output && parallel_run(task, parts, write_shares, &folder)) out->size += folder.size;
  weighted_tree_free(&folder.weighted);
  memory_free(folder.shown_parents);
  pool_free(&folder.names);
  memory_free(folder.name);
  memory_free(folder.name_rank);
  VECTOR_FREE(&folder.waiting);
  VECTOR_FREE(&folder.levels);
  VECTOR_FREE(&folder.lines);
  buffer_free(&folder.tails);
  return task_ok(task);
}
