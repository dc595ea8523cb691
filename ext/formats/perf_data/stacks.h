// From a sample's call chain to the profile's frames and callsites.
//
// Finding stacks in the tree of callsites is half of the work of reading. So they are gathered in
// batches, and one batch is placed in the tree by another thread while the next is being filled.
#pragma once

#include "formats/perf_data/unwind.h"

// Threads are spread over lanes by their ids. A batch holds only the part of each stack that
// differs from the one before it in its lane.
enum { STACK_LANES = 61 };

typedef struct {
  uint32_t first_row, row_count; // the samples that have this stack
  uint32_t lane, kept_depth;
  uint32_t first_step, step_count; // what follows the kept part, outermost first
  uint32_t callsite;               // once placed
} BatchedStack;

// One frame of a stack, with a hash of the path that ends with it. A callsite is defined by its
// parent, which is known only once the step before has been placed. The hash is known at once, so
// the memory that a step needs can be fetched well ahead.
typedef struct {
  uint32_t frame, hash;
} StackStep;

typedef struct {
  VECTOR(BatchedStack) stacks;
  VECTOR(StackStep) steps;
} StackBatch;

// A slot in a table of callsites. Under one parent, different frames have different hashes.
typedef struct {
  uint32_t hash, parent;
  uint32_t callsite;   // NONE in a free slot
  uint32_t next_frame; // of the child that directly follows it in the tree, or NONE
} PlacedStep;

// What placing keeps from one batch to the next. Zeroed, nothing has been placed.
typedef struct {
  Indices lanes[STACK_LANES]; // the callsites of each lane's last stack, outermost first
  PlacedStep *slots;          // without the callsites that directly follow their parent in the tree
  size_t used_slots, slot_count; // the count is a power of two
} Placer;

// Gives each stack its callsite. Batches must be placed in order.
bool stack_batch_place(Task *task, StackBatch *batch, Placer *placer, Trie *callsites);

void stack_batch_free(StackBatch *batch);
void placer_free(Placer *placer);

// An address of a call chain as its library counts it.
typedef struct {
  uint64_t address;
  uint32_t library;
  bool is_return;
} LibraryAddress;

// The last stack of a thread, whose outer part the next one most often shares.
typedef struct {
  uint64_t version; // of the history
  uint32_t root, root_before_exec;
  Chain chain;
  Indices hashes;    // by depth from 0: the hash of that many outer frames
  Extent extents[2]; // where the last address was, in user space and in the kernel
} RecentStack;

// Start with `{.history = history, .unwinder.history = history}`.
typedef struct {
  History *history;
  Unwinder unwinder;
  RecentStack recent[STACK_LANES];
  StackBatch batch;
  VECTOR(LibraryAddress) addresses; // one for each step that the batch is to get

  // hiperf's stacks, kept apart from its samples. Its nodes are found by pid and index.
  IntMap shared_node_by_index;
  VECTOR(uint64_t) shared_nodes;
  Buffer shared_words;

  Chain chain;              // the one being read
  uint64_t deferred_cookie; // not 0 if its user part is to come in a later record
} Stacks;

bool perf_stacks_add_shared_node(Stacks *stacks, uint32_t pid, uint32_t index, uint64_t node);

// Replaces stacks->chain with the sample's.
bool perf_stacks_read_sample(Stacks *stacks, const Sample *sample, const LiveProcess *process);
// Adds callers to stacks->chain from an array of addresses and marks, which starts in this mode.
bool perf_stacks_read_words(Stacks *stacks, Text words, CpuMode mode);

// Uses stacks->chain up, and adds it to the batch as the stack of these rows, unless it is empty.
bool perf_stacks_batch(Stacks *stacks, const LiveProcess *process, int64_t tid, size_t first_row,
                       size_t row_count);
// Completes the batch: gives it the steps for its addresses.
bool perf_stacks_find_frames(Stacks *stacks);
void perf_stacks_free(Stacks *stacks);
