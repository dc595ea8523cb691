#include "query/merge/queue.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "model/packed.h"

enum { THREAD_WORTHY_BYTES = 16 << 10 };

typedef struct {
  PackedInput given;
  Profile *profile;
  MergeInput input;
} Entry;

struct MergeBatch {
  Entry entries[MERGE_BATCH_INPUTS];
  size_t count, size;
  Pool texts;
  atomic_size_t next_to_unpack;
};

static void batch_free(MergeBatch *batch) {
  if (!batch) return;
  for (size_t i = 0; i < batch->count; i++) {
    merge_input_free(&batch->entries[i].input);
    profile_free(batch->entries[i].profile);
  }
  pool_free(&batch->texts);
  memory_free(batch);
}

// Either thread takes the next input when it has nothing else to do. Damage is left for the next
// step to meet again, so that the error is always that of the first such row.
static void unpack_some(Task *task, MergeBatch *batch) {
  for (size_t i; batch && task_poll(task) && (i = batch->next_to_unpack++) < batch->count;) {
    Task trial = {0};
    batch->entries[i].profile = profile_unpack(&trial, batch->entries[i].given.packed);
  }
}

static bool take_frames(Task *task, Entry *entry, Merge *merge) {
  if (!entry->profile) entry->profile = profile_unpack(task, entry->given.packed);
  if (!entry->profile) return task_locate(task, "packed");
  return merge_resume(merge, task, entry->given.forget) &&
         merge_take_frames(merge, &entry->input, entry->profile, entry->given.root);
}

static bool take_callsites(Task *task, Entry *entry, Merge *merge) {
  (void)merge;
  return merge_take_callsites(task, &entry->input);
}

static bool take_samples(Task *task, Entry *entry, Merge *merge) {
  return merge_resume(merge, task, entry->given.forget) && merge_take_samples(merge, &entry->input);
}

static void run_step(Task *task, MergeBatch *batch, Merge *merge,
                     bool (*step)(Task *task, Entry *entry, Merge *merge)) {
  for (size_t i = 0; batch && i < batch->count && task_ok(task); i++)
    if (!step(task, &batch->entries[i], merge))
      task_locate(task, "row %zu", batch->entries[i].given.row);
}

typedef struct {
  MergeBatch **batches;
  Merge *merge;
  unsigned parts;
} Turn;

static void run_part(Task *task, void *shared, unsigned part) {
  Turn *turn = shared;
  if (part == 0) {
    run_step(task, turn->batches[TO_TAKE_SAMPLES], turn->merge, take_samples);
    run_step(task, turn->batches[TO_TAKE_FRAMES], turn->merge, take_frames);
  }
  if (part == turn->parts - 1)
    run_step(task, turn->batches[TO_TAKE_CALLSITES], turn->merge, take_callsites);
  unpack_some(task, turn->batches[TO_UNPACK]);
}

static size_t waiting_bytes(const MergeQueue *queue) {
  size_t size = 0;
  for (MergeStep step = TO_UNPACK; step < MERGE_STEPS; step++)
    size += queue->batches[step] ? queue->batches[step]->size : 0;
  return size;
}

// Moves every batch one step on.
static bool take_turn(Task *task, MergeQueue *queue, Merge *merge) {
  Turn turn = {queue->batches, merge,
               parallel_halves(task, waiting_bytes(queue), THREAD_WORTHY_BYTES)};
  parallel_run(task, turn.parts, run_part, &turn);
  batch_free(queue->batches[TO_TAKE_SAMPLES]);
  for (MergeStep step = TO_TAKE_SAMPLES; step > TO_UNPACK; step--)
    queue->batches[step] = queue->batches[step - 1];
  queue->batches[TO_UNPACK] = NULL;
  return task_ok(task);
}

static Text keep(Task *task, MergeBatch *batch, Text text) {
  return text.data ? pool_text(&batch->texts, pool_append(task, &batch->texts, text)) : text;
}

bool merge_queue_add(Task *task, MergeQueue *queue, Merge *merge, PackedInput input) {
  if (!queue->batches[TO_UNPACK]) queue->batches[TO_UNPACK] = NEW(task, MergeBatch, 1);
  MergeBatch *batch = queue->batches[TO_UNPACK];
  if (!batch) return false;
  input.packed = keep(task, batch, input.packed);
  input.root = keep(task, batch, input.root);
  if (!task_ok(task)) return false;
  batch->entries[batch->count++].given = input;
  batch->size += input.packed.size;
  return (batch->count < MERGE_BATCH_INPUTS && batch->size < MERGE_BATCH_BYTES) ||
         take_turn(task, queue, merge);
}

bool merge_queue_drain(Task *task, MergeQueue *queue, Merge *merge) {
  while (task_ok(task) && waiting_bytes(queue)) take_turn(task, queue, merge);
  return task_ok(task);
}

void merge_queue_free(MergeQueue *queue) {
  for (MergeStep step = TO_UNPACK; step < MERGE_STEPS; step++) batch_free(queue->batches[step]);
  *queue = (MergeQueue){0};
}
