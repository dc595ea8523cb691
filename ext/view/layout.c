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
  uint32_t index;     // in the source's Branches
  uint32_t end_depth; // of its last node
} ShownBranch;

typedef struct {
  Task *task;
  const LayoutSource *source;
  View *view;
  // If the view has limits, these are only the branches that it shows, which `shown` lists.
  VECTOR(Branch) branches;
  VECTOR(ShownBranch) shown;
  uint32_t roots[2];   // lists: the downward and the upward one
  uint32_t *branch_of; // by node
  uint32_t *below;     // by node: the list of branches that give its children
  Indices siblings;
} Layout;

static uint32_t length_of(const Branches *branches, uint32_t index) {
  return index < branches->downward_count
             ? 1
             : branches->upward_lengths.items[index - branches->downward_count];
}

// Puts the source's branch `index` at `position`, and in the list of its parent's children.
static inline void link_branch(Layout *layout, uint32_t index, uint32_t position, uint32_t parent,
                               uint32_t length) {
  const Branches *branches = layout->source->branches;
  uint32_t *list = parent == NONE ? &layout->roots[index >= branches->downward_count]
                                  : &layout->branches.items[parent].first_child;
  layout->branches.items[position] = (Branch){amount_bits(layout->source->width, index), NONE,
                                              *list, branches->tree.key[index], length};
  *list = position;
}

// This and link_within_limits list the children to show of each branch, and give the number of
// nodes that they make.
static uint64_t link_all(Layout *layout) {
  const Branches *branches = layout->source->branches;
  uint64_t count = 0;
  if (!VECTOR_RESERVE(layout->task, &layout->branches, branches->tree.count)) return 0;
  for (uint32_t i = 0; i < branches->tree.count; i++) {
    if (amount_is_zero(layout->source->presence, i)) continue;
    link_branch(layout, i, i, branches->tree.parent[i], length_of(branches, i));
    count += length_of(branches, i);
  }
  return count;
}

// A branch's position among those shown so far, or NONE. Most often it is the last.
static uint32_t shown_position(const Layout *layout, uint32_t index) {
  const ShownBranch *shown = layout->shown.items;
  size_t low = 0, high = layout->shown.count;
  if (high && shown[high - 1].index <= index) low = high - 1;
  while (low + 1 < high) {
    size_t middle = low + (high - low) / 2;
    *(shown[middle].index <= index ? &low : &high) = middle;
  }
  return low < high && shown[low].index == index ? (uint32_t)low : NONE;
}

// A picture shows a few thousand of perhaps millions of branches, and takes memory only for those.
static uint64_t link_within_limits(Layout *layout) {
  const LayoutSource source = *layout->source;
  const Branches branches = *source.branches;
  uint64_t count = 0, present = 0;
  for (uint32_t i = 0; i < branches.tree.count; i++) {
    if (amount_is_zero(source.presence, i)) continue;
    uint32_t length = length_of(&branches, i);
    present += length;
    if (amount_as_real(source.width, i) < source.least_width) continue;
    bool is_root = branches.tree.parent[i] == NONE;
    uint32_t parent = is_root ? NONE : shown_position(layout, branches.tree.parent[i]);
    if (!is_root && parent == NONE) continue;
    uint32_t start = is_root ? 0 : layout->shown.items[parent].end_depth;
    if (source.max_depth > 0 && start + length > source.max_depth)
      length = (uint32_t)source.max_depth - start;
    if (!length) continue;
    if (!VECTOR_PUSH(layout->task, &layout->shown, (ShownBranch){i, start + length}) ||
        !VECTOR_RESERVE(layout->task, &layout->branches, layout->shown.count) ||
        !task_tick(layout->task, 1))
      return 0;
    link_branch(layout, i, (uint32_t)layout->shown.count - 1, parent, length);
    count += length;
  }
  layout->view->pruned = (size_t)(present - count);
  return count;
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
  for (; list != NONE; list = layout->branches.items[list].next_sibling)
    if (!VECTOR_PUSH(layout->task, siblings, list)) return false;
  uint32_t *items = siblings->items;
  if (siblings->count - start > FEW_SIBLINGS)
    return sort_indices(layout->task, items + start, siblings->count - start, compare_siblings,
                        layout->branches.items);
  for (size_t i = start + 1; i < siblings->count; i++) {
    uint32_t moved = items[i];
    size_t to = i;
    for (; to > start && compare_siblings(layout->branches.items, moved, items[to - 1]) < 0; to--)
      items[to] = items[to - 1];
    items[to] = moved;
  }
  return true;
}

// Makes the next node of a branch. What is left of the branch becomes that node's only child.
static inline void place(Layout *layout, uint32_t index, uint32_t parent, int32_t depth,
                         int64_t x) {
  View *view = layout->view;
  Branch *branch = &layout->branches.items[index];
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
  int64_t width = layout->branches.items[index].width;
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
      __builtin_prefetch(&layout->branches.items[layout->below[node + PREFETCH_DISTANCE]]);
    uint32_t list = layout->below[node];
    if (list == NONE) continue;
    int32_t depth = view->depth[node] + (view->depth[node] < 0 ? -1 : 1);
    int64_t x = amount_bits(view->x_start, node);
    if (layout->branches.items[list].next_sibling == NONE) {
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
  Layout layout = {task, source, view, .roots = {NONE, NONE}};
  bool has_limits = source->least_width > 0 || source->max_depth > 0;
  uint64_t count = has_limits ? link_within_limits(&layout) : link_all(&layout);
  if (task_tick(task, source->branches->tree.count) && allocate_nodes(&layout, count) &&
      place_roots(&layout) && place_descendants(&layout)) {
    for (size_t node = 0; source->branches->caller && node < view->count; node++)
      if (view->depth[node] < 0) view->frame[node] = source->forest->frame[view->frame[node]];
    for (size_t node = 0; layout.shown.count && node < view->count; node++)
      layout.branch_of[node] = layout.shown.items[layout.branch_of[node]].index;
  }
  VECTOR_FREE(&layout.branches);
  VECTOR_FREE(&layout.shown);
  memory_free(layout.below);
  VECTOR_FREE(&layout.siblings);
  if (task_ok(task)) return layout.branch_of;
  memory_free(layout.branch_of);
  return NULL;
}
