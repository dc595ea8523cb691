// What readers feed. Equal things are stored once.
//
// A function that returns an index gives NONE on failure, and every function does nothing once the
// task has failed, so results may be passed on unchecked. Check before using one as a subscript.
// A reader may change names in `profile` afterwards, when a file tells them late.
#pragma once

#include "model/frame_index.h"

// What a profile can be made to lose: the words of the option `forget`, as bits.
enum {
  FORGET_TIMES = 1 << 0,
  FORGET_CPUS = 1 << 1,
  FORGET_THREADS = 1 << 2, // and processes
  FORGET_LABELS = 1 << 3,
  FORGET_ADDRESSES = 1 << 4,
  FORGET_LINES = 1 << 5,
  // What a builder can forget as samples come. Readers look at the rest again, so that takes a
  // copy afterwards: see model/transform.h.
  FORGET_WHILE_READING = FORGET_TIMES | FORGET_CPUS | FORGET_LABELS,
  FORGET_FOR_PPROF = FORGET_TIMES | FORGET_CPUS,
};

// Makes a builder add up samples that are equal once some things are forgotten, so that its memory
// grows with distinct stacks. Times and CPUs can be selected on the way in, before they are lost.
typedef struct {
  unsigned forget;
  Window window;
  const Numbers *cpus; // ascending; NULL for all
} Reduction;

// Finds a row by the bytes of its key.
typedef struct {
  Pool keys;
  Indices rows;
} RowIndex;

// Finds the latest row with a callsite and an origin. Most callsites have one origin, and a new
// callsite is the last, so an array serves those faster than the hash table does.
typedef struct {
  Indices by_callsite; // for the first origin that each was met with; NONE before that
  IntMap others;
  bool had_times, had_spans;
} ReducedSeries;

typedef struct {
  Task *task;
  Profile *profile;
  const Reduction *reduction; // NULL keeps every sample
  bool strict;                // a skipped line is an error
  bool is_checked; // the reader has put in a whole profile that is in order and within the limits

  FrameIndex frames;
  RowIndex mappings, processes, threads, origins;
  VECTOR(ReducedSeries) reduced;
  VECTOR(bool) is_left_out; // by origin, less one: its CPU is not selected
  bool saw_cpu;
} Builder;

// Starts a new profile. Call builder_free whatever happens.
bool builder_start(Builder *builder, Task *task);
// Sorts the samples by time, and hands the profile over. NULL if the task has failed.
Profile *builder_finish(Builder *builder);
void builder_free(Builder *builder);

static inline StringId builder_string(Builder *builder, Text text) {
  return pool_intern(builder->task, &builder->profile->strings, text);
}

// ---- Stacks. Mapping 0 is "no library".

uint32_t builder_mapping(Builder *builder, Mapping mapping);
// builder_frame in two halves. With other work between them, the second need not wait for memory.
FrameSlot builder_frame_key(Builder *builder, StringId name, uint32_t mapping, uint64_t address,
                            const Symbol *symbols, size_t symbol_count);
uint32_t builder_keyed_frame(Builder *builder, FrameSlot key);
// A frame with no source position or inlined function has no symbols. With symbols, outermost
// first, its own name is usually the outermost one's. An unresolved frame has no name.
static inline uint32_t builder_frame(Builder *builder, StringId name, uint32_t mapping,
                                     uint64_t address, const Symbol *symbols, size_t symbol_count) {
  return builder_keyed_frame(
      builder, builder_frame_key(builder, name, mapping, address, symbols, symbol_count));
}
// A frame that is only a name.
uint32_t builder_named_frame(Builder *builder, Text name);
// Gives an existing frame its symbols.
bool builder_symbolize(Builder *builder, uint32_t frame, const Symbol *symbols, size_t count);
// `parent` is NONE for a root. builder_finish holds stacks to LIMIT_STACK_DEPTH.
static inline uint32_t builder_callsite(Builder *builder, uint32_t parent, uint32_t frame) {
  if (!task_ok(builder->task)) return NONE;
  return trie_child(builder->task, &builder->profile->callsites, parent, frame);
}

// ---- Origins. Process, thread and origin 0 are the unknown ones; numbers may be NO_NUMBER.

uint32_t builder_process(Builder *builder, int64_t pid, StringId name);
// With all that a process can have, but for its upid.
uint32_t builder_whole_process(Builder *builder, Process process);
uint32_t builder_thread(Builder *builder, uint32_t process, int64_t tid, StringId name);
// Sorts `labels`, whose names must differ. NO_STRING for none, or on failure.
StringId builder_labels(Builder *builder, Label *labels, size_t count);
uint32_t builder_origin(Builder *builder, uint32_t thread, int64_t cpu, StringId labels);
uint32_t builder_whole_origin(Builder *builder, Origin origin);
// An origin that the builder has, with other labels.
uint32_t builder_relabel(Builder *builder, uint32_t origin, StringId labels);

// ---- Samples.

typedef enum {
  SERIES_UNTIMED = 0,
  SERIES_TIMED = 1,
  SERIES_HEAP = 2,
  SERIES_SPANS = 4, // see Series.has_spans; it implies SERIES_TIMED
} SeriesFlags;

uint32_t builder_series(Builder *builder, unsigned flags);
// Adds a metric to the newest series, 0 in any rows that it has. The default metric is the first,
// unless the reader sets profile->default_metric.
uint32_t builder_metric(Builder *builder, Text name, Text unit);
// The same for any series. The metrics of later series move up by one.
uint32_t builder_metric_in(Builder *builder, uint32_t series, Text name, Text unit);
// A heap series with all four metrics, in the order of heap_values.
uint32_t builder_heap_series(Builder *builder, unsigned flags);

// Makes room for so many samples in all, which is quicker than growing. Call it after the metrics.
bool builder_expect_samples(Builder *builder, uint32_t series, size_t total);
// `values` has one for each metric of the series. A callsite of NONE becomes `[no stack]`.
// `ts` is ignored in an untimed series; samples may come in any order of time.
bool builder_sample(Builder *builder, uint32_t series, int64_t ts, uint32_t callsite,
                    uint32_t origin, const int64_t *values);

// Moves the series and metrics so far into a profile that has nothing else. NULL on failure.
Profile *builder_take_series(Builder *builder);

// With a reduction: the row that such a sample is added to, a new one of zeros if need be.
uint32_t builder_row(Builder *builder, uint32_t series, int64_t ts, uint32_t callsite,
                     uint32_t origin);

// Brings *value, which has `decimals`, and the metric's earlier values to one scale. Each weight
// that this rounds to 0 is noted as skipped.
bool builder_align_decimals(Builder *builder, uint32_t metric, int64_t *value, unsigned decimals);
// Its two halves, for a reader that knows the line. The first says how many weights became 0.
size_t builder_rescale(Builder *builder, uint32_t metric, int64_t *value, unsigned decimals);
bool builder_lost_weights(Builder *builder, int64_t line, size_t count);

// ---- Notes. `line` may be NO_NUMBER; binary formats put the offset in the reason.

// Input that was passed over: an error under `strict`.
bool builder_skipped(Builder *builder, int64_t line, const char *format, ...) PRINTF_LIKE(3);
// A flaw that lost no input, such as a library without symbols: never an error.
bool builder_problem(Builder *builder, int64_t line, const char *format, ...) PRINTF_LIKE(3);
// Lists a problem that is counted already, unless the list is full.
bool builder_list_problem(Builder *builder, Problem problem);
// Adds a key or replaces its value.
bool builder_metadata(Builder *builder, Text key, Text value);
