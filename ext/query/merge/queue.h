// Small packed profiles on their way into a merge. They go in batches through four steps, which two
// cores share, so that the merge takes them in the order in which they came.
#pragma once

#include "query/merge/merge.h"

// Larger profiles unpack on all cores by themselves.
enum { MERGE_BATCH_INPUTS = 8, MERGE_BATCH_BYTES = 1 << 20 };

typedef struct {
  size_t row;        // for errors
  Text packed, root; // as for merge_profile
  unsigned forget;
} PackedInput;

typedef struct MergeBatch MergeBatch;

typedef enum {
  TO_UNPACK,
  TO_TAKE_FRAMES,
  TO_TAKE_CALLSITES,
  TO_TAKE_SAMPLES,
  MERGE_STEPS
} MergeStep;

// Zeroed, it is empty.
typedef struct {
  MergeBatch *batches[MERGE_STEPS]; // by the step that each waits for; NULL where there is none
} MergeQueue;

// Copies the input. The error that this or the next function gives may be an earlier input's.
bool merge_queue_add(Task *task, MergeQueue *queue, Merge *merge, PackedInput input);
// Adds all that is waiting to the merge.
bool merge_queue_drain(Task *task, MergeQueue *queue, Merge *merge);
void merge_queue_free(MergeQueue *queue);
