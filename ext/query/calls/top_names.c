// One depth-first walk. On entering a node, its cumulative value is added to the call that leads to
// it. If its name is already on the path, that earlier frame is not the innermost for these
// samples, and its call gives the value back.
// No sum here can overflow, as weighing has checked the sum of all absolute values.
#include "query/calls/top_names.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "base/sort.h"
#include "query/calls/top.h"
#include "view/filter.h"

enum { BOUND_COUNT = 1 << 16 }; // few enough for the processor's cache

typedef struct {
  uint32_t name;
  uint32_t earlier; // the nearest step with this name further out, or NONE
  uint32_t call;    // the one by which the path goes on, or NONE
} Step;

typedef struct {
  Task *task;
  Forest forest;
  Filtered filtered;   // zeroed without filters
  int64_t *cumulative; // by node
  int64_t *outermost;  // by function: its cumulative value where no frame further out has its name
  StringId *name_of;   // by function: the id of its name, at most the number of functions
  uint32_t *innermost; // by name: its last step on the path, or NONE
  int64_t *bounds;     // see bound_calls; NULL where that does not pay, or would not hold
  int64_t least;       // with those, the value of a call that is listed
  VECTOR(Step) path;
  IntMap call_of_names;
  VECTOR(TopCall) calls;
} Walk;

Text top_name(Buffer *room, Function function, Granularity granularity) {
  if (granularity != BY_LINE && granularity != BY_ADDRESS) return function.name;
  function.source_file = text_file_name(function.source_file);
  room->size = 0;
  append_function_label(room, &function, granularity);
  return buffer_text(room);
}

static bool find_names(Walk *walk, const ShapedTree *shaped) {
  Task *task = walk->task;
  const Functions *functions = shaped->functions;
  Pool names = {0};
  Buffer room = {.task = task};
  for (uint32_t i = 0; i < functions->count && task_tick(task, 1); i++)
    walk->name_of[i] =
        pool_intern(task, &names, top_name(&room, functions->items[i], shaped->shape->granularity));
  buffer_free(&room);
  pool_free(&names);
  return task_ok(task);
}

static void add_up(Walk *walk, const int64_t *self) {
  for (size_t node = walk->forest.count; node--;) {
    if (!walk->filtered.kept || walk->filtered.counts[node]) walk->cumulative[node] += self[node];
    uint32_t parent = walk->forest.parent[node];
    if (parent != NONE) walk->cumulative[parent] += walk->cumulative[node];
  }
}

static bool is_hidden(const Walk *walk, uint32_t node) {
  return walk->filtered.kept && walk->filtered.kept[node] != node;
}

static uint32_t name_at(const Walk *walk, uint32_t node) {
  return walk->name_of[walk->forest.frame[node]];
}

// The value of a call that is listed, in a top of this weight.
static int64_t least_listed(int64_t whole) { return (whole - 1) / TOP_CALL_RESOLUTION + 1; }

static inline int64_t *bound_of(const Walk *walk, uint32_t caller, uint32_t callee) {
  return &walk->bounds[int_map_hash(int_map_pair(caller, callee)) % BOUND_COUNT];
}

// Nearly all calls are too light to be listed, and a table of them all would take longer to make
// than the rest of a top. So calls first share a small table, where each sum is an upper bound.
static void bound_calls(Walk *walk) {
  const Forest *forest = &walk->forest;
  int64_t whole = 0;
  walk->bounds = NEW(walk->task, int64_t, BOUND_COUNT);
  for (uint32_t node = 0; node < forest->count && task_tick(walk->task, 1); node++) {
    uint32_t parent = forest->parent[node];
    if (parent == NONE) whole += walk->cumulative[node];
    if (parent == NONE || !walk->cumulative[node]) continue;
    int64_t *bound = bound_of(walk, name_at(walk, parent), name_at(walk, node));
    if (__builtin_add_overflow(*bound, walk->cumulative[node], bound)) *bound = INT64_MAX;
  }
  walk->least = least_listed(whole);
}

static uint32_t find_call(Walk *walk, uint32_t caller, uint32_t callee) {
  if (caller == callee || (walk->bounds && *bound_of(walk, caller, callee) < walk->least))
    return NONE;
  uint32_t fresh = (uint32_t)walk->calls.count;
  uint32_t call =
      int_map_intern(walk->task, &walk->call_of_names, int_map_pair(caller, callee), fresh);
  return call != fresh || VECTOR_PUSH(walk->task, &walk->calls, (TopCall){caller, callee, 0})
             ? call
             : NONE;
}

static bool enter(Walk *walk, uint32_t node) {
  if (is_hidden(walk, node)) return true;
  int64_t value = walk->cumulative[node];
  Step step = {name_at(walk, node), walk->innermost[name_at(walk, node)], NONE};
  if (walk->path.count) {
    Step *caller = &walk->path.items[walk->path.count - 1];
    caller->call = find_call(walk, caller->name, step.name);
    if (caller->call != NONE) walk->calls.items[caller->call].value += value;
  }
  if (step.earlier == NONE)
    walk->outermost[walk->forest.frame[node]] += value;
  else if (walk->path.items[step.earlier].call != NONE)
    walk->calls.items[walk->path.items[step.earlier].call].value -= value;
  walk->innermost[step.name] = (uint32_t)walk->path.count;
  return task_ok(walk->task) && VECTOR_PUSH(walk->task, &walk->path, step);
}

static void leave(Walk *walk, uint32_t node) {
  if (is_hidden(walk, node)) return;
  Step step = walk->path.items[--walk->path.count];
  walk->innermost[step.name] = step.earlier;
}

static void walk_tree(Walk *walk, const Children *children) {
  for (uint32_t node = children->first_root;
       node != NONE && task_tick(walk->task, 1) && enter(walk, node);) {
    uint32_t next = children->first[node], sibling = children->next_sibling[node];
    if (sibling != NONE) { // a first child mostly follows its parent in memory, but this does not
      __builtin_prefetch(&children->first[sibling]);
      __builtin_prefetch(&children->next_sibling[sibling]);
      __builtin_prefetch(&walk->forest.parent[sibling]);
      __builtin_prefetch(&walk->forest.frame[sibling]);
      __builtin_prefetch(&walk->cumulative[sibling]);
    }
    for (; next == NONE && node != NONE; node = walk->forest.parent[node]) {
      leave(walk, node);
      next = children->next_sibling[node];
    }
    node = next;
  }
}

static int compare_calls(const void *context, uint32_t a, uint32_t b) {
  const TopCall *calls = context;
  int order = number_compare(calls[a].caller, calls[b].caller);
  return order ? order : number_compare(calls[a].callee, calls[b].callee);
}

// ---- The walk and the top are made side by side, and then joined.

typedef struct {
  const WeightedTree *weighted;
  const Filters *filters;
  Top *top;
  Walk walk;
  unsigned parts;
} Job;

static void relate_names(Task *task, const WeightedTree *weighted, const Filters *filters,
                         Walk *walk) {
  Forest forest = shaped_tree_forest(&weighted->shaped);
  Children children = {0};
  *walk = (Walk){.task = task,
                 .forest = forest,
                 .cumulative = NEW(task, int64_t, forest.count),
                 .outermost = NEW(task, int64_t, forest.frame_count),
                 .name_of = NEW_UNSET(task, StringId, forest.frame_count),
                 .innermost = memory_nones(task, forest.frame_count + 1)};
  if (task_ok(task) && find_names(walk, &weighted->shaped) &&
      children_link(task, forest.parent, forest.count, NULL, &children) &&
      (filters_are_empty(filters) || filter_forest(task, &forest, filters, &walk->filtered))) {
    add_up(walk, weighted->self.items);
    if (forest.count > BOUND_COUNT && weighted->total == weighted->magnitude &&
        !filters_hide_frames(filters))
      bound_calls(walk);
    walk_tree(walk, &children);
  }
  children_free(&children);
}

static void walk_free(Walk *walk) {
  filtered_free(&walk->filtered);
  memory_free(walk->cumulative);
  memory_free(walk->outermost);
  memory_free(walk->bounds);
  memory_free(walk->name_of);
  memory_free(walk->innermost);
  VECTOR_FREE(&walk->path);
  VECTOR_FREE(&walk->calls);
  int_map_free(&walk->call_of_names);
}

static void run_part(Task *task, void *shared, unsigned part) {
  Job *job = shared;
  if (part == 0) top_build(task, job->weighted, job->filters, job->top);
  if (part == job->parts - 1 && task_ok(task))
    relate_names(task, job->weighted, job->filters, &job->walk);
}

// In a top, a name stands for the first row that has it.
static void tell_top(Task *task, const Walk *walk, Top *top) {
  uint32_t *first_row = memory_nones(task, walk->forest.frame_count + 1); // by name
  if (!first_row) return;
  int64_t whole = 0;
  for (size_t i = top->count; i--;) {
    TopRow *row = &top->rows[i];
    first_row[walk->name_of[row->number]] = (uint32_t)i;
    row->shadowed = row->cumulative - walk->outermost[row->number];
    whole += llabs(row->self);
  }
  for (size_t i = 0; i < walk->calls.count && task_tick(task, 1); i++) {
    TopCall call = walk->calls.items[i];
    if (llabs(call.value) >= least_listed(whole))
      (void)VECTOR_PUSH(task, &top->calls,
                        (TopCall){first_row[call.caller], first_row[call.callee], call.value});
  }
  memory_free(first_row);
  TopCall *calls = top->calls.items;
  if (sort_items(task, &top->calls.items, sizeof *calls, top->calls.count, compare_calls, calls))
    top->calls.capacity = top->calls.count;
}

bool top_build_with_calls(Task *task, const WeightedTree *weighted, const Filters *filters,
                          Top *top) {
  Job job = {weighted, filters, top, .parts = 1};
  if (filters_are_empty(filters)) // two threads cannot share a pattern
    job.parts = parallel_halves(task, weighted->shaped.nodes->count, THREAD_WORTHY_CALLSITES);
  if (parallel_run(task, job.parts, run_part, &job)) tell_top(task, &job.walk, top);
  walk_free(&job.walk);
  return task_ok(task);
}
