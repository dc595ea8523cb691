// Chrome's heap profiler writes all that is alive, again at every interval, as StackSamples that
// share a time stamp. Their sum would count an object once for each snapshot, so a row is the
// change from the snapshot before.
#include "formats/perfetto/trace.h"

bool stack_source_is_heap(Text source) {
  return text_equals(source, TEXT("org.chromium.native_heap_profiler"));
}

// Notes the changes, and keeps the stacks that still hold something.
static bool end_snapshot(Trace *trace, HeapSnapshot *snapshot) {
  Task *task = trace->task;
  size_t kept = 0;
  int_map_free(&snapshot->rows);
  for (size_t i = 0; i < snapshot->stacks.count && task_tick(task, 1); i++) {
    LiveStack stack = snapshot->stacks.items[i];
    SnapshotChange row = {
        {snapshot->moment, NONE, stack.callsite, stack.origin},
        {stack.now.count - stack.before.count, stack.now.size - stack.before.size}};
    if (row.change.count || row.change.size) (void)VECTOR_PUSH(task, &trace->snapshot_changes, row);
    if (!stack.now.count) continue;
    int_map_set(task, &snapshot->rows, int_map_pair(stack.callsite, stack.origin), (uint32_t)kept);
    snapshot->stacks.items[kept++] = (LiveStack){stack.callsite, stack.origin, .before = stack.now};
  }
  snapshot->stacks.count = kept;
  return task_ok(task);
}

bool trace_add_live_object(Trace *trace, uint32_t callsite, uint32_t origin, int64_t size) {
  Task *task = trace->task;
  HeapSnapshot *snapshot = &trace->sequence->snapshot;
  if (!task_ok(task) || (snapshot->moment.ns != trace->moment.ns && !end_snapshot(trace, snapshot)))
    return false;
  snapshot->moment = trace->moment;
  uint32_t fresh = (uint32_t)snapshot->stacks.count;
  uint32_t row = int_map_intern(task, &snapshot->rows, int_map_pair(callsite, origin), fresh);
  if (row == fresh)
    (void)VECTOR_PUSH(task, &snapshot->stacks, ((LiveStack){.callsite = callsite, origin}));
  if (!task_ok(task)) return false;
  snapshot->stacks.items[row].now.count++;
  return task_add(task, &snapshot->stacks.items[row].now.size, size);
}

void heap_snapshot_close(Trace *trace, Sequence *sequence) {
  end_snapshot(trace, &sequence->snapshot);
  VECTOR_FREE(&sequence->snapshot.stacks);
  int_map_free(&sequence->snapshot.rows);
}

bool trace_finish_snapshots(Trace *trace) {
  Builder *builder = trace->builder;
  // What was allocated and freed between two snapshots is unknown, so there is no `alloc_size`,
  // unless heapprofd's dumps have made the series.
  if (trace->snapshot_changes.count && trace->heap_series == NONE) {
    trace->heap_series = builder_series(builder, SERIES_TIMED | SERIES_HEAP);
    for (HeapRole role = HEAP_SIZE; role <= HEAP_COUNT; role++)
      builder_metric(builder, text_of(heap_role_name(role)), text_of(heap_role_unit(role)));
  }
  for (size_t i = 0; i < trace->snapshot_changes.count && task_tick(trace->task, 1); i++) {
    SnapshotChange *row = &trace->snapshot_changes.items[i];
    int64_t values[NOT_HEAP];
    heap_values(row->change.size, row->change.count, values);
    row->row.series = trace->heap_series;
    trace_add_row(trace, &row->row, values);
  }
  return task_ok(trace->task);
}
