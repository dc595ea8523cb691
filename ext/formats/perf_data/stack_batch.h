// Stacks on their way into the profile's tree of callsites. Finding them there is half of the work
// of reading, so one batch is placed by another thread while the next is being filled.
#pragma once

#include "base/trie.h"

// A stack is told as a change to the last one of its lane.
enum { STACK_LANES = 61 };

typedef struct {
  uint32_t first_row, row_count; // the samples that have this stack
  uint32_t lane, kept_depth;
  uint32_t first_frame, frame_count; // what follows the kept part, outermost first
  uint32_t callsite;                 // once placed
} BatchedStack;

typedef struct {
  VECTOR(BatchedStack) stacks;
  Indices frames;
} StackBatch;

typedef struct {
  Indices callsites[STACK_LANES]; // outermost first
} StackLanes;

// Gives each stack its callsite. Batches must be placed in order.
bool stack_batch_place(Task *task, StackBatch *batch, StackLanes *lanes, Trie *callsites);

void stack_batch_free(StackBatch *batch);
void stack_lanes_free(StackLanes *lanes);
