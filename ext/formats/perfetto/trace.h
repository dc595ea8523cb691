// The state of a Perfetto trace that is being read. read.c goes through the packets that packets.c
// has cut, and hands them to samples.c, stack_samples.c and heap.c, whose rows go through rows.c.
#pragma once

#include "formats/perfetto/deobfuscation.h"
#include "formats/perfetto/graphs.h"
#include "formats/perfetto/interning.h"
#include "formats/perfetto/late_symbols.h"
#include "formats/perfetto/origins.h"
#include "formats/perfetto/timebases.h"
#include "model/metrics.h"

// What heapprofd has counted for one stack since the recording began.
typedef struct {
  int64_t allocated_bytes, allocations, freed_bytes, frees;
} HeapTotals;

typedef struct {
  uint64_t callstack_id;
  HeapTotals totals;
  Moment moment;
  uint32_t origin;
  StringId heap; // the origin has it too, unless labels are being forgotten
  bool has_frees;
} DumpedStack;

// One sequence's heap dumps. Zeroed, there were none.
typedef struct {
  Interning tables;            // those inside the dump's own packets
  VECTOR(DumpedStack) pending; // a dump's callstacks may follow its samples
  uint64_t next_index;
  Pool keys;                 // of a process, heap and stack
  VECTOR(HeapTotals) totals; // at the last dump, by the key's id - 1
} HeapDumps;

// What one stack holds in the snapshot that is being read, and held in the one before.
typedef struct {
  uint32_t callsite, origin;
  HeapChange before, now;
} LiveStack;

// One sequence's snapshot of Chrome's heap. Zeroed, it is empty.
typedef struct {
  Moment moment;
  VECTOR(LiveStack) stacks;
  IntMap rows; // by callsite and origin
} HeapSnapshot;

typedef struct {
  Counter counter;
  uint64_t multiplier; // of its weights
} ScaledCounter;

// What a sequence's StackSamples need not repeat. Zeroed, there is nothing.
typedef struct {
  StringId source;
  bool is_heap; // the samples are of live objects
  ScaledCounter timebase;
  VECTOR(ScaledCounter) followers;
} StackDefaults;

// The packets of one writer.
typedef struct {
  bool is_intact; // nothing was lost since it last cleared its state
  uint32_t default_clock;
  Interning interning;
  StringId labels;                      // of its samples
  uint32_t perf_session, stack_session; // from 1; 0 until the first sample
  StringId perf_event;                  // NO_STRING until named
  uint32_t perf_timebase;               // NONE until that event has a sample
  StackDefaults stack_defaults;
  Place described;     // the thread of Chrome's samples
  uint64_t chrome_us;  // their clock
  HeapDumps *dumps;    // NULL until the first
  PendingGraph *graph; // NULL between Java heap dumps
  HeapSnapshot snapshot;
} Sequence;

typedef struct {
  Moment moment;
  uint32_t series, callsite, origin;
} TraceRow;

typedef struct {
  TraceRow row;
  uint32_t value_count;
} WaitingRow;

typedef struct {
  TraceRow row; // without its series
  HeapChange change;
} SnapshotChange;

typedef enum { UNREAD_TRACK_EVENT, UNREAD_V8_PROFILE, UNREAD_ETW_STACK, UNREAD_KINDS } UnreadKind;

typedef struct {
  Task *task;
  Builder *builder;
  Clocks clocks;
  Names names;
  Origins origins;
  Timebases timebases;
  LateSymbols symbols;
  Deobfuscation deobfuscation;
  TraceGraphs graphs;

  uint32_t heap_series; // NONE until its first row
  uint32_t session_count;
  StringId cpu_modes[CPU_MODES]; // NO_STRING until used
  VECTOR(WaitingRow) waiting;    // for a snapshot of their clock, or to learn whose they are
  Numbers waiting_values;        // of each in turn
  size_t unread[UNREAD_KINDS];
  bool had_full_buffer;
  VECTOR(SnapshotChange) snapshot_changes; // kept until it is known which heap metrics there are

  // The packet at hand.
  uint64_t offset;
  Sequence *sequence;
  ClockScope scope;
  Moment moment;
} Trace;

// These read Perfetto's messages PerfSample, ThreadDescriptor, StreamingProfilePacket,
// StackSampleDefaults, StackSample and ProfilePacket.
bool trace_add_perf_sample(Trace *trace, const PerfSample *sample);
void trace_describe_thread(Trace *trace, Text descriptor);
bool trace_add_chrome_samples(Trace *trace, Text message);
bool trace_set_stack_defaults(Trace *trace, Text message);
bool trace_add_stack_sample(Trace *trace, Text message);
bool trace_add_profile_packet(Trace *trace, Text message);

// Frees the sequence's dumps, and reports one that never ended.
void heap_dumps_close(Trace *trace, Sequence *sequence);

// ---- Snapshots of Chrome's heap.

// Whether the StackSamples of this profiler are such snapshots.
bool stack_source_is_heap(Text source);
// Adds a sampled object to the snapshot at the time of the packet at hand.
bool trace_add_live_object(Trace *trace, uint32_t callsite, uint32_t origin, int64_t size);
// Ends the sequence's last snapshot, and frees it.
void heap_snapshot_close(Trace *trace, Sequence *sequence);
// Adds the rows, once every sequence is closed.
bool trace_finish_snapshots(Trace *trace);

// ---- Java heap dumps: see graphs.h.

// These take the messages HeapGraph and DeobfuscationMapping.
bool trace_add_heap_graph(Trace *trace, Text message);
bool trace_keep_graph_map(Trace *trace, Text message);
// Ends a dump that the sequence has begun, if any, and reports that it lacks its last packet.
void graph_run_close(Trace *trace, Sequence *sequence);
// Gives the dumps their times and processes, once origins are settled.
bool trace_place_graphs(Trace *trace);
// Adds them to the profile, after all else. `kept` is ReadOptions.heap_graphs.
bool trace_finish_graphs(Trace *trace, HeapGraphs *kept);
void trace_graphs_free(TraceGraphs *graphs);

// ---- What all samples share.

StringId trace_cpu_mode(Trace *trace, CpuMode mode);
// `async_context` may be NO_STRING.
StringId trace_sample_labels(Trace *trace, StringId async_context);
// A heap belongs to a process, and to none of its threads.
uint32_t trace_heap_origin(Trace *trace, uint32_t pid, StringId heap, Moment moment);
// The leaf of an interned stack. NONE if there is none, which this reports.
uint32_t trace_sample_callsite(Trace *trace, uint64_t callstack_id);

// `values` has one for each metric of the row's series.
bool trace_add_any_row(Trace *trace, const TraceRow *row, const int64_t *values);
// The same, and quicker for a row that is kept as it is.
static inline bool trace_add_row(Trace *trace, const TraceRow *row, const int64_t *values) {
  if (row->moment.clock != NONE || trace->builder->reduction)
    return trace_add_any_row(trace, row, values);
  return builder_sample(trace->builder, row->series, row->moment.ns, row->callsite, row->origin,
                        values);
}
// Adds the rows that waited, and settles their origins and metrics.
bool trace_finish_rows(Trace *trace);

// ---- What is passed over.

// Reports input of the packet at hand.
bool trace_skipped(Trace *trace, const char *reason);
// These count the stacks in a TrackEvent and an EtwTraceEventBundle.
void trace_scan_track_event(Trace *trace, Text message);
void trace_scan_etw_events(Trace *trace, Text bundle);
// Notes whether TraceStats tell of a buffer that took no more.
void trace_scan_stats(Trace *trace, Text stats);
bool trace_report_unread(Trace *trace);
