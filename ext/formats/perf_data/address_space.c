#include "formats/perf_data/address_space.h"

#include "base/pool.h"

typedef struct {
  Task *task;
  AddressSpaces *spaces;
  uint32_t owner;
} Edit;

// Where a subtree is to be hung: a side of a node, or else the root of the tree being made.
typedef struct {
  uint32_t root, node;
  bool above;
} Hook;

static uint32_t add_node(const Edit *edit, Boundary node) {
  node.owner = edit->owner;
  return VECTOR_PUSH(edit->task, &edit->spaces->nodes, node)
             ? (uint32_t)edit->spaces->nodes.count - 1
             : 0;
}

static uint32_t add_boundary(const Edit *edit, uint64_t address, uint32_t region) {
  uint64_t seed[] = {address, edit->spaces->nodes.count};
  uint32_t priority = (uint32_t)hash_text(BYTES_OF(seed));
  return add_node(edit, (Boundary){.address = address, .region = region, .priority = priority});
}

static void hang(const Edit *edit, Hook *hook, uint32_t tree) {
  Boundary *node = &edit->spaces->nodes.items[hook->node];
  *(!hook->node ? &hook->root : hook->above ? &node->above : &node->below) = tree;
}

// Hangs the node, or a copy if it is shared, and moves the hook to one of its sides. Returns what
// was on that side.
static uint32_t hang_and_open(const Edit *edit, Hook *hook, uint32_t node, bool above) {
  Boundary original = edit->spaces->nodes.items[node];
  if (original.owner != edit->owner) node = add_node(edit, original);
  hang(edit, hook, node);
  hook->node = node;
  hook->above = above;
  return above ? original.above : original.below;
}

// Cuts the boundaries below an address off *tree, and returns them.
static uint32_t split(const Edit *edit, uint32_t *tree, uint64_t address) {
  Hook low = {0}, high = {0};
  for (uint32_t node = *tree; node;) {
    bool is_low = edit->spaces->nodes.items[node].address < address;
    node = hang_and_open(edit, is_low ? &low : &high, node, is_low);
  }
  hang(edit, &low, 0);
  hang(edit, &high, 0);
  *tree = high.root;
  return low.root;
}

static uint32_t join(const Edit *edit, uint32_t low, uint32_t high) {
  Hook hook = {0};
  while (low && high) {
    const Boundary *nodes = edit->spaces->nodes.items;
    if (nodes[low].priority > nodes[high].priority)
      low = hang_and_open(edit, &hook, low, true);
    else
      high = hang_and_open(edit, &hook, high, false);
  }
  hang(edit, &hook, low ? low : high);
  return hook.root;
}

bool address_space_map(Task *task, AddressSpaces *spaces, AddressSpace *space, uint64_t start,
                       uint64_t end, uint32_t region) {
  if (start >= end) return true;
  if (!spaces->nodes.count && !VECTOR_PUSH(task, &spaces->nodes, (Boundary){0})) return false;
  if (!space->owner) space->owner = ++spaces->owner_count;
  Edit edit = {task, spaces, space->owner};
  Extent after = address_space_find(spaces, *space, end);
  uint32_t high = space->root;
  uint32_t low = split(&edit, &high, start);
  split(&edit, &high, end);
  low = join(&edit, low, add_boundary(&edit, start, region));
  if (after.first != end) low = join(&edit, low, add_boundary(&edit, end, after.region));
  space->root = join(&edit, low, high);
  return task_ok(task);
}

Extent address_space_find(const AddressSpaces *spaces, AddressSpace space, uint64_t address) {
  Extent extent = {0, UINT64_MAX, NONE};
  for (uint32_t at = space.root; at;) {
    const Boundary *node = &spaces->nodes.items[at];
    if (node->address <= address) {
      extent.first = node->address;
      extent.region = node->region;
      at = node->above;
    } else {
      extent.last = node->address - 1;
      at = node->below;
    }
  }
  return extent;
}
