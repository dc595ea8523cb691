#include "query/merge/queue.h"

#include "base/parallel.h"
#include "model/packed.h"

enum { THREAD_WORTHY_BYTES = 8 << 10 };

typedef struct {
  MergeQueue *queue;
  Merge *merge;
  unsigned parts;
} Turn;

static void batch_clear(MergeBatch *batch) {
  for (size_t i = 0; i < batch->count; i++) profile_free(batch->profiles[i]);
  pool_free(&batch->texts);
  *batch = (MergeBatch){0};
}

static void add_batch(Task *task, const MergeBatch *batch, Merge *merge) {
  for (size_t i = 0; i < batch->count && task_ok(task); i++) {
    const PackedInput *input = &batch->inputs[i];
    if (!merge_resume(merge, task, input->forget) ||
        !merge_profile(merge, batch->profiles[i], input->root))
      task_locate(task, "row %zu", input->row);
  }
}

static void unpack_batch(Task *task, MergeBatch *batch) {
  for (size_t i = 0; i < batch->count && task_ok(task); i++) {
    batch->profiles[i] = profile_unpack(task, batch->inputs[i].packed);
    if (!batch->profiles[i]) task_locate(task, "row %zu: packed", batch->inputs[i].row);
  }
}

static void run_part(Task *task, void *shared, unsigned part) {
  Turn *turn = shared;
  if (part == 0) add_batch(task, &turn->queue->unpacked, turn->merge);
  if (part == turn->parts - 1) unpack_batch(task, &turn->queue->arriving);
}

static bool take_turn(Task *task, MergeQueue *queue, Merge *merge) {
  bool is_shared =
      queue->unpacked.count && parallel_parts(task, queue->arriving.size, THREAD_WORTHY_BYTES) > 1;
  Turn turn = {queue, merge, is_shared ? 2 : 1};
  parallel_run(task, turn.parts, run_part, &turn);
  batch_clear(&queue->unpacked);
  queue->unpacked = queue->arriving;
  queue->arriving = (MergeBatch){0};
  return task_ok(task);
}

static Text keep(Task *task, MergeBatch *batch, Text text) {
  return text.data ? pool_text(&batch->texts, pool_append(task, &batch->texts, text)) : text;
}

bool merge_queue_add(Task *task, MergeQueue *queue, Merge *merge, PackedInput input) {
  MergeBatch *batch = &queue->arriving;
  input.packed = keep(task, batch, input.packed);
  input.root = keep(task, batch, input.root);
  if (!task_ok(task)) return false;
  batch->inputs[batch->count++] = input;
  batch->size += input.packed.size;
  return (batch->count < MERGE_BATCH_INPUTS && batch->size < MERGE_BATCH_BYTES) ||
         take_turn(task, queue, merge);
}

bool merge_queue_drain(Task *task, MergeQueue *queue, Merge *merge) {
  while (task_ok(task) && (queue->arriving.count || queue->unpacked.count))
    take_turn(task, queue, merge);
  return task_ok(task);
}

void merge_queue_free(MergeQueue *queue) {
  batch_clear(&queue->arriving);
  batch_clear(&queue->unpacked);
}
