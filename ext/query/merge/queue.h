// Small packed profiles on their way into a merge. One batch is unpacked on another core while the
// batch before it is added, so they are added in the order in which they came.
#pragma once

#include "query/merge/merge.h"

// Larger profiles unpack on all cores by themselves.
enum { MERGE_BATCH_INPUTS = 16, MERGE_BATCH_BYTES = 1 << 20 };

typedef struct {
  size_t row;        // for errors
  Text packed, root; // as for merge_profile
  unsigned forget;
} PackedInput;

typedef struct {
  PackedInput inputs[MERGE_BATCH_INPUTS];
  Profile *profiles[MERGE_BATCH_INPUTS];
  size_t count, size;
  Pool texts;
} MergeBatch;

// Zeroed, it is empty.
typedef struct {
  MergeBatch arriving, unpacked;
} MergeQueue;

// Copies the input. The error that this or the next function gives may be an earlier input's.
bool merge_queue_add(Task *task, MergeQueue *queue, Merge *merge, PackedInput input);
// Adds all that is waiting to the merge.
bool merge_queue_drain(Task *task, MergeQueue *queue, Merge *merge);
void merge_queue_free(MergeQueue *queue);
