// Turns branches into nodes, breadth first. The nodes made so far are the queue of those to visit.
#include "base/bounds.h"
#include "base/sort.h"
#include "view/amounts.h"
#include "view/branches.h"

enum { FEW_SIBLINGS = 24, PREFETCH_DISTANCE = 12 };

// All that placing a branch reads, in one place, because branches are visited in no order.
typedef struct {
  int64_t width; // see amount_bits
  uint32_t first_child, next_sibling;
  uint32_t key;    // as in Branches; it moves along an upward chain
  uint32_t length; // nodes still to place
} Branch;

typedef struct {
  Task *task;
  const LayoutSource *source;
  View *view;
  Branch *branches;
  uint32_t roots[2];   // lists: the downward and the upward one
  uint32_t *branch_of; // by node
  uint32_t *below;     // by node: the list of branches that give its children
  Indices siblings;
} Layout;

// Lists the children to show of each branch, and gives the number of nodes that they make.
static uint64_t link_branches(Layout *layout, uint32_t *end_depth) {
  const LayoutSource *source = layout->source;
  const Branches *branches = source->branches;
  uint64_t shown = 0, present = 0;
  for (uint32_t i = 0; i < branches->tree.count; i++) {
    if (amount_is_zero(source->presence, i)) continue;
    bool is_upward = i >= branches->downward_count;
    uint32_t parent = branches->tree.parent[i];
    uint32_t length = is_upward ? branches->upward_lengths.items[i - branches->downward_count] : 1;
    present += length;
    if (end_depth) {
      uint32_t start = parent == NONE ? 0 : end_depth[parent];
      end_depth[i] = start + length;
      if (start >= source->max_depth) continue;
      if (end_depth[i] > source->max_depth) length = (uint32_t)source->max_depth - start;
    }
    if (amount_as_real(source->width, i) < source->least_width) continue;
    uint32_t *list =
        parent == NONE ? &layout->roots[is_upward] : &layout->branches[parent].first_child;
    layout->branches[i] =
        (Branch){amount_bits(source->width, i), NONE, *list, branches->tree.key[i], length};
    *list = i;
    shown += length;
  }
  layout->view->pruned = (size_t)(present - shown);
  return shown;
}

static int compare_siblings(const void *context, uint32_t a, uint32_t b) {
  const Branch *branches = context;
  if (branches[a].width != branches[b].width) return branches[a].width > branches[b].width ? -1 : 1;
  return a < b ? -1 : 1;
}

// Appends a list to layout->siblings, widest first.
static bool sort_siblings(Layout *layout, uint32_t list) {
  Indices *siblings = &layout->siblings;
  size_t start = siblings->count;
  for (; list != NONE; list = layout->branches[list].next_sibling)
    if (!VECTOR_PUSH(layout->task, siblings, list)) return false;
  uint32_t *items = siblings->items;
  if (siblings->count - start > FEW_SIBLINGS)
    return sort_indices(layout->task, items + start, siblings->count - start, compare_siblings,
                        layout->branches);
  for (size_t i = start + 1; i < siblings->count; i++) {
    uint32_t moved = items[i];
    size_t to = i;
    for (; to > start && compare_siblings(layout->branches, moved, items[to - 1]) < 0; to--)
      items[to] = items[to - 1];
    items[to] = moved;
  }
  return true;
}

// Makes the next node of a branch. What is left of the branch becomes that node's only child.
static inline void place(Layout *layout, uint32_t index, uint32_t parent, int32_t depth,
                         int64_t x) {
  View *view = layout->view;
  Branch *branch = &layout->branches[index];
  size_t node = view->count++;
  view->parent[node] = parent;
  view->frame[node] = branch->key;
  view->depth[node] = depth;
  amount_set_bits(view->x_start, node, x);
  layout->branch_of[node] = index;
  layout->below[node] = branch->length > 1 ? index : branch->first_child;
  if (branch->length == 1) return;
  branch->length--;
  branch->key = layout->source->branches->caller[branch->key];
  branch->next_sibling = NONE;
}

// Moves *x past a branch.
static bool advance(const Layout *layout, int64_t *x, uint32_t index) {
  int64_t width = layout->branches[index].width;
  bool overflowed = false;
  if (layout->source->width.reals) {
    double start = 0, step = 0;
    memcpy(&start, x, sizeof start);
    memcpy(&step, &width, sizeof step);
    start += step;
    memcpy(x, &start, sizeof start);
    overflowed = !isfinite(start);
  } else {
    overflowed = __builtin_add_overflow(*x, width, x);
  }
  layout->view->overflowed |= overflowed;
  return amounts_check(layout->task, overflowed);
}

static bool place_roots(Layout *layout) {
  if (!sort_siblings(layout, layout->roots[0])) return false;
  size_t downward_count = layout->siblings.count;
  if (!sort_siblings(layout, layout->roots[1])) return false;
  size_t next[2] = {0, downward_count}, end[2] = {downward_count, layout->siblings.count};
  int64_t x[2] = {0, 0};
  for (size_t i = 0; i < layout->siblings.count && task_tick(layout->task, 1); i++) {
    bool is_upward = next[0] == end[0] || (next[1] < end[1] && x[1] < x[0]);
    uint32_t index = layout->siblings.items[next[is_upward]++];
    place(layout, index, NONE, is_upward ? -1 : 1, x[is_upward]);
    advance(layout, &x[is_upward], index);
  }
  return task_ok(layout->task);
}

static bool place_descendants(Layout *layout) {
  View *view = layout->view;
  for (uint32_t node = 0; node < view->count && task_tick(layout->task, 1); node++) {
    if (node + PREFETCH_DISTANCE < view->count && layout->below[node + PREFETCH_DISTANCE] != NONE)
      __builtin_prefetch(&layout->branches[layout->below[node + PREFETCH_DISTANCE]]);
    uint32_t list = layout->below[node];
    if (list == NONE) continue;
    int32_t depth = view->depth[node] + (view->depth[node] < 0 ? -1 : 1);
    int64_t x = amount_bits(view->x_start, node);
    if (layout->branches[list].next_sibling == NONE) {
      place(layout, list, node, depth, x);
      continue;
    }
    layout->siblings.count = 0;
    if (!sort_siblings(layout, list)) return false;
    for (size_t i = 0; i < layout->siblings.count; i++) {
      place(layout, layout->siblings.items[i], node, depth, x);
      advance(layout, &x, layout->siblings.items[i]);
    }
  }
  return task_ok(layout->task);
}

static bool allocate_nodes(Layout *layout, uint64_t count) {
  Task *task = layout->task;
  View *view = layout->view;
  if (count > LIMIT_VIEW_NODES)
    return task_fail(task,
                     "the view would have %llu nodes, and the limit is %d: set max_depth or "
                     "min_pct, or filter it",
                     (unsigned long long)count, LIMIT_VIEW_NODES);
  view->parent = NEW_UNSET(task, uint32_t, count);
  view->frame = NEW_UNSET(task, uint32_t, count);
  view->depth = NEW_UNSET(task, int32_t, count);
  view->x_start = amounts_like(task, layout->source->width, count);
  layout->branch_of = NEW_UNSET(task, uint32_t, count);
  layout->below = NEW_UNSET(task, uint32_t, count);
  return task_ok(task);
}

uint32_t *layout_nodes(Task *task, const LayoutSource *source, View *view) {
  size_t count = source->branches->tree.count;
  Layout layout = {task, source, view, NEW_UNSET(task, Branch, count), .roots = {NONE, NONE}};
  uint32_t *end_depth = source->max_depth > 0 ? NEW_UNSET(task, uint32_t, count) : NULL;
  if (task_tick(task, count) && allocate_nodes(&layout, link_branches(&layout, end_depth)) &&
      place_roots(&layout) && place_descendants(&layout) && source->branches->caller)
    for (size_t node = 0; node < view->count; node++)
      if (view->depth[node] < 0) view->frame[node] = source->forest->frame[view->frame[node]];
  memory_free(end_depth);
  memory_free(layout.branches);
  memory_free(layout.below);
  VECTOR_FREE(&layout.siblings);
  if (task_ok(task)) return layout.branch_of;
  memory_free(layout.branch_of);
  return NULL;
}
