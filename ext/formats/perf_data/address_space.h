// What is mapped where, for any number of processes. A fork copies nothing, and mapping and finding
// take logarithmic time: each space is a treap of boundaries, whose nodes are shared until changed.
#pragma once

#include "base/memory.h"

typedef struct {
  uint64_t address;
  uint32_t region; // what is mapped from here to the next boundary, or NONE
  uint32_t below, above, priority;
  uint32_t owner; // the one space that may change this node
} Boundary;

// A zeroed set of spaces is empty, and so is a zeroed space.
typedef struct {
  VECTOR(Boundary) nodes; // from 1
  uint32_t owner_count;
} AddressSpaces;

typedef struct {
  uint32_t root, owner;
} AddressSpace;

// Addresses from `first` to `last` that all have one region, or NONE.
typedef struct {
  uint64_t first, last;
  uint32_t region;
} Extent;

// Puts a region over whatever was at the addresses from `start` up to `end`.
bool address_space_map(Task *task, AddressSpaces *spaces, AddressSpace *space, uint64_t start,
                       uint64_t end, uint32_t region);
Extent address_space_find(const AddressSpaces *spaces, AddressSpace space, uint64_t address);

static inline AddressSpace address_space_copy(AddressSpace *space) {
  space->owner = 0;
  return *space;
}
