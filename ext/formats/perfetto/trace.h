// The state of a Perfetto trace that is being read. read.c goes through the packets that packets.c
// has cut, and hands CPU samples to samples.c and heap dumps to heap.c. Both become rows.
#pragma once

#include "formats/perfetto/appended.h"
#include "formats/perfetto/interning.h"
#include "formats/perfetto/names.h"
#include "formats/perfetto/packets.h"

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

// The packets of one writer.
typedef struct {
  bool is_intact; // nothing was lost since it last cleared its state
  uint32_t default_clock;
  Interning interning;
  HeapDumps *dumps; // NULL until the first
} Sequence;

typedef enum { CPU_ROWS, HEAP_ROWS, ROW_KINDS } RowKind;

typedef struct {
  Moment moment;
  uint32_t callsite, origin;
  RowKind kind;
  int64_t size, count; // of heap rows
} Row;

enum { RECENT_PLACES = 4096 };

typedef struct {
  Place place;
  uint32_t origin; // 0 in a free entry
} RecentPlace;

typedef struct {
  Task *task;
  Builder *builder;
  Clocks clocks;
  Names names;
  LateSymbols symbols;
  Deobfuscation deobfuscation;

  uint32_t series[ROW_KINDS]; // NONE until the first row
  VECTOR(Row) waiting;        // for a snapshot of their clock
  RecentPlace *recent_places; // by a hash of the place; faster than asking the builder

  // The packet at hand.
  uint64_t offset;
  Sequence *sequence;
  ClockScope scope;
  Moment moment;
} Trace;

// These read Perfetto's messages PerfSample, StackSample and ProfilePacket.
bool trace_add_perf_sample(Trace *trace, const PerfSample *sample);
bool trace_add_stack_sample(Trace *trace, Text message);
bool trace_add_profile_packet(Trace *trace, Text message);

// Frees the sequence's dumps, and reports one that never ended.
void heap_dumps_close(Trace *trace, Sequence *sequence);

bool trace_add_row(Trace *trace, const Row *row);
// Adds the rows that waited for a clock.
bool trace_finish_rows(Trace *trace);
// Reports input of the packet at hand that was passed over.
bool trace_skipped(Trace *trace, const char *reason);
