// heapprofd's dumps. Each has totals since the start, and a row is the change from the last.
#include <inttypes.h>

#include "formats/perfetto/trace.h"
#include "model/metrics.h"

enum { PROFILE_DUMP = 5, PROFILE_CONTINUED, PROFILE_INDEX };
enum {
  DUMP_PID = 1,
  DUMP_SAMPLE,
  DUMP_REJECTED = 4,
  DUMP_BUFFER_OVERRAN = 7,
  DUMP_BUFFER_CORRUPTED,
  DUMP_TIMESTAMP,
  DUMP_HIT_GUARDRAIL,
  DUMP_HEAP_NAME,
  DUMP_ORIGINAL_INTERVAL = 13,
  DUMP_CLIENT_ERROR,
  DUMP_FIELDS
};
enum {
  SAMPLE_CALLSTACK_ID = 1,
  SAMPLE_ALLOCATED_BYTES,
  SAMPLE_FREED_BYTES,
  SAMPLE_ALLOCATIONS = 5,
  SAMPLE_FREES,
  SAMPLE_PEAK_BYTES = 8,
  SAMPLE_PEAK_COUNT,
  SAMPLE_FIELDS
};

static void report_flaws(Trace *trace, const ProtoField *dump) {
  static const char *const FLAWS[DUMP_FIELDS] = {
      [DUMP_REJECTED] = "was not profiled, as another recording had it",
      [DUMP_BUFFER_OVERRAN] = "ended early, as heapprofd's buffer overran",
      [DUMP_BUFFER_CORRUPTED] = "ended early, as heapprofd's buffer was corrupted",
      [DUMP_HIT_GUARDRAIL] = "ended early, at heapprofd's memory or CPU limit",
      [DUMP_CLIENT_ERROR] = "ended early, with an error in heapprofd's client"};
  for (size_t i = 0; i < DUMP_FIELDS; i++)
    if (FLAWS[i] && dump[i].value)
      builder_problem(trace->builder, NO_NUMBER,
                      "offset %" PRIu64 ": the heap of process %" PRIu64 " %s", trace->offset,
                      dump[DUMP_PID].value, FLAWS[i]);
}

uint32_t trace_heap_origin(Trace *trace, uint32_t pid, StringId heap, Moment moment) {
  Label label = {builder_string(trace->builder, TEXT("heap")), heap};
  Context context = {.place = {pid, NONE, NONE},
                     .machine = trace->scope.machine,
                     .labels = builder_labels(trace->builder, &label, 1)};
  return origins_of(&trace->origins, &context, moment);
}

static bool totals_parse(Task *task, const ProtoField *sample, bool has_peak_counts,
                         HeapTotals *totals) {
  if (sample[SAMPLE_PEAK_BYTES].tag)
    *totals =
        (HeapTotals){.allocated_bytes = (int64_t)sample[SAMPLE_PEAK_BYTES].value,
                     .allocations = has_peak_counts ? (int64_t)sample[SAMPLE_PEAK_COUNT].value : 0};
  else
    *totals = (HeapTotals){
        (int64_t)sample[SAMPLE_ALLOCATED_BYTES].value, (int64_t)sample[SAMPLE_ALLOCATIONS].value,
        (int64_t)sample[SAMPLE_FREED_BYTES].value, (int64_t)sample[SAMPLE_FREES].value};
  return (totals->allocated_bytes | totals->allocations | totals->freed_bytes | totals->frees) >=
             0 ||
         task_fail(task, "a heap's total overflows 64 bits");
}

static bool add_dump(Trace *trace, HeapDumps *dumps, Text message) {
  Task *task = trace->task;
  ProtoField dump[DUMP_FIELDS], sample[SAMPLE_FIELDS];
  if (!proto_read_fields(task, message, dump, DUMP_FIELDS)) return false;
  report_flaws(trace, dump);
  Text heap = dump[DUMP_HEAP_NAME].bytes;
  StringId name = builder_string(trace->builder, heap.size ? heap : TEXT("unknown"));
  // ART reports no frees: heapprofd infers false ones when the collector reuses an address.
  DumpedStack stack = {.heap = name,
                       .moment = trace->moment,
                       .has_frees = !text_equals(heap, TEXT("com.android.art"))};
  if (dump[DUMP_TIMESTAMP].tag)
    stack.moment = clocks_read(task, &trace->clocks, trace->scope, MONOTONIC_COARSE_CLOCK,
                               dump[DUMP_TIMESTAMP].value);
  stack.origin = trace_heap_origin(trace, (uint32_t)dump[DUMP_PID].value, name, stack.moment);
  // Recorders from before this field miscounted the allocations at the peak.
  bool has_peak_counts = dump[DUMP_ORIGINAL_INTERVAL].value;
  for (ProtoField field; proto_next(task, &message, &field);) {
    if (field.tag != BYTES_TAG(DUMP_SAMPLE)) continue;
    if (!proto_read_fields(task, field.bytes, sample, SAMPLE_FIELDS) ||
        !totals_parse(task, sample, has_peak_counts, &stack.totals))
      return false;
    stack.callstack_id = sample[SAMPLE_CALLSTACK_ID].value;
    if (!VECTOR_PUSH(task, &dumps->pending, stack)) return false;
  }
  return task_ok(task);
}

static HeapTotals *last_totals(Task *task, HeapDumps *dumps, const DumpedStack *stack,
                               uint32_t callsite) {
  // heapprofd counts each id apart, also where two are one callsite or one is reused for another.
  uint64_t key[] = {stack->callstack_id, int_map_pair(stack->origin, callsite), stack->heap};
  StringId id = pool_intern(task, &dumps->keys, BYTES_OF(key));
  if (!id || (id > dumps->totals.count && !VECTOR_PUSH(task, &dumps->totals, (HeapTotals){0})))
    return NULL;
  return &dumps->totals.items[id - 1];
}

static bool add_change(Trace *trace, const DumpedStack *stack, uint32_t callsite,
                       HeapChange change) {
  if (!change.size && !change.count) return true;
  if (trace->heap_series == NONE)
    trace->heap_series = builder_heap_series(trace->builder, SERIES_TIMED);
  int64_t values[NOT_HEAP];
  heap_values(change.size, change.count, values);
  return trace_add_row(
      trace, &(TraceRow){stack->moment, trace->heap_series, callsite, stack->origin}, values);
}

static bool commit_stack(Trace *trace, HeapDumps *dumps, const DumpedStack *stack) {
  uint32_t callsite = interning_callsite(trace->builder, &dumps->tables, stack->callstack_id);
  if (callsite == NONE)
    callsite = interning_callsite(trace->builder, &trace->sequence->interning, stack->callstack_id);
  if (callsite == NONE)
    return trace_skipped(trace, "an allocation's stack is empty, or was never sent");
  HeapTotals now = stack->totals, *last = last_totals(trace->task, dumps, stack, callsite);
  if (!last) return false;
  HeapChange made = {now.allocations - last->allocations,
                     now.allocated_bytes - last->allocated_bytes};
  HeapChange freed = {last->frees - now.frees, last->freed_bytes - now.freed_bytes};
  if (made.size < 0 || made.count < 0 || freed.size > 0 || freed.count > 0)
    return trace_skipped(trace, "a stack's totals are lower than in the heap dump before");
  *last = now;
  add_change(trace, stack, callsite, made);
  if (stack->has_frees) add_change(trace, stack, callsite, freed);
  return task_tick(trace->task, 1);
}

bool trace_add_profile_packet(Trace *trace, Text message) {
  Task *task = trace->task;
  if (!trace->sequence->dumps) trace->sequence->dumps = NEW(task, HeapDumps, 1);
  HeapDumps *dumps = trace->sequence->dumps;
  if (!dumps) return false;
  bool is_continued = false;
  for (ProtoField field; proto_next(task, &message, &field);) {
    interning_add_profile_field(task, &dumps->tables, &field);
    if (field.tag == BYTES_TAG(PROFILE_DUMP)) add_dump(trace, dumps, field.bytes);
    if (field.tag == VARINT_TAG(PROFILE_CONTINUED)) is_continued = field.value;
    if (field.tag != VARINT_TAG(PROFILE_INDEX)) continue;
    if (dumps->next_index && field.value > dumps->next_index)
      builder_problem(trace->builder, NO_NUMBER,
                      "offset %" PRIu64 ": packets of a heap dump were lost before this one",
                      trace->offset);
    dumps->next_index = field.value + 1;
  }
  if (is_continued) return task_ok(task);
  for (size_t i = 0; i < dumps->pending.count && task_ok(task); i++)
    commit_stack(trace, dumps, &dumps->pending.items[i]);
  dumps->pending.count = 0;
  interning_free(&dumps->tables);
  return task_ok(task);
}

void heap_dumps_close(Trace *trace, Sequence *sequence) {
  HeapDumps *dumps = sequence->dumps;
  if (!dumps) return;
  if (dumps->pending.count) trace_skipped(trace, "the last packet of a heap dump is missing");
  interning_free(&dumps->tables);
  memory_free(dumps->pending.items);
  pool_free(&dumps->keys);
  memory_free(dumps->totals.items);
  memory_free(dumps);
  sequence->dumps = NULL;
}
