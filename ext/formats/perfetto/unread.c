// The stacks that a trace may have and that are not read, and those that did not fit its buffer.
// Each kind is reported once.
#include "formats/perfetto/trace.h"

void trace_scan_track_event(Trace *trace, Text message) {
  enum { STEP_US = 1, LEGACY_EVENT = 6, CALLSTACK = 55, CALLSTACK_ID };
  enum { LEGACY_PHASE = 2 };
  Task *task = trace->task;
  for (ProtoField field; lenient_next(task, &message, &field);) {
    // Events and Chrome's samples move the same clock on.
    if (field.tag == VARINT_TAG(STEP_US)) trace->sequence->chrome_us += field.value;
    if (field.tag == BYTES_TAG(CALLSTACK) || field.tag == VARINT_TAG(CALLSTACK_ID))
      trace->unread[UNREAD_TRACK_EVENT]++;
    if (field.tag == BYTES_TAG(LEGACY_EVENT) &&
        lenient_find(task, field.bytes, VARINT_TAG(LEGACY_PHASE)).value == 'P')
      trace->unread[UNREAD_V8_PROFILE]++;
  }
}

void trace_scan_etw_events(Trace *trace, Text bundle) {
  enum { EVENT = 2, STACK_WALK = 13 };
  for (ProtoField field; lenient_next(trace->task, &bundle, &field);)
    if (field.tag == BYTES_TAG(EVENT) &&
        lenient_find(trace->task, field.bytes, BYTES_TAG(STACK_WALK)).tag)
      trace->unread[UNREAD_ETW_STACK]++;
}

void trace_scan_stats(Trace *trace, Text stats) {
  enum { BUFFER = 1, CHUNKS_DISCARDED = 18 };
  for (ProtoField field; lenient_next(trace->task, &stats, &field);)
    if (field.tag == BYTES_TAG(BUFFER) &&
        lenient_find(trace->task, field.bytes, VARINT_TAG(CHUNKS_DISCARDED)).value)
      trace->had_full_buffer = true;
}

bool trace_report_unread(Trace *trace) {
  static const char *const STACKS[UNREAD_KINDS] = {
      [UNREAD_TRACK_EVENT] = "the call stacks of track events are not read",
      [UNREAD_V8_PROFILE] = "the events of V8's CPU profiler are read only from JSON",
      [UNREAD_ETW_STACK] = "the call stacks of ETW events are not read"};
  for (UnreadKind kind = 0; kind < UNREAD_KINDS; kind++)
    if (trace->unread[kind])
      builder_skipped(trace->builder, NO_NUMBER, "%s; the trace has %zu", STACKS[kind],
                      trace->unread[kind]);
  if (trace->had_full_buffer)
    builder_problem(trace->builder, NO_NUMBER,
                    "a buffer of the trace filled up, so later samples, or part of a heap, may be "
                    "missing; record with a larger size_kb");
  return task_ok(trace->task);
}
