// What readers feed. Equal things are stored once.
//
// A function that returns an index gives NONE on failure, and every function does nothing once the
// task has failed, so results may be passed on unchecked. Check before using one as a subscript.
// A reader may change names in `profile` afterwards, when a file tells them late.
#pragma once

#include "model/profile.h"

// A time window as users give it. An open end is NO_NUMBER.
typedef struct {
  int64_t start, end;
} Window;

#define WHOLE_WINDOW ((Window){NO_NUMBER, NO_NUMBER})

static inline bool window_is_whole(Window window) {
  return window.start == NO_NUMBER && window.end == NO_NUMBER;
}

// Asks for one row per distinct stack, thread and labels, in place of one per sample. As times and
// CPUs are then lost, they are selected on the way in.
typedef struct {
  Window window;
  const Numbers *cpus; // ascending; NULL for all
} Summary;

// Finds a row by the bytes of its key.
typedef struct {
  Pool keys;
  Indices rows;
} RowIndex;

typedef struct {
  IntMap rows; // by callsite and origin
  bool had_times;
} SummedSeries;

typedef struct {
  Task *task;
  Profile *profile;
  const Summary *summary; // NULL keeps every sample
  bool strict;            // a skipped line is an error

  RowIndex mappings, frames, processes, threads, origins;
  VECTOR(SummedSeries) summed;
  VECTOR(Symbol) frame_key;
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
// A frame with no source position or inlined function has no symbols. With symbols, outermost
// first, its own name is usually the outermost one's. An unresolved frame has no name.
uint32_t builder_frame(Builder *builder, StringId name, uint32_t mapping, uint64_t address,
                       const Symbol *symbols, size_t symbol_count);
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
uint32_t builder_thread(Builder *builder, uint32_t process, int64_t tid, StringId name);
// Sorts `labels`, whose names must differ. NO_STRING for none, or on failure.
StringId builder_labels(Builder *builder, Label *labels, size_t count);
uint32_t builder_origin(Builder *builder, uint32_t thread, int64_t cpu, StringId labels);

// ---- Samples.

typedef enum { SERIES_UNTIMED = 0, SERIES_TIMED = 1, SERIES_HEAP = 2 } SeriesFlags;

uint32_t builder_series(Builder *builder, unsigned flags);
// Adds a metric to the newest series, before its first sample. The default metric is the first,
// unless the reader sets profile->default_metric.
uint32_t builder_metric(Builder *builder, Text name, Text unit);
// A heap series with all four metrics, in the order of heap_values.
uint32_t builder_heap_series(Builder *builder, unsigned flags);

// `values` has one for each metric of the series. A callsite of NONE becomes `[no stack]`.
// `ts` is ignored in an untimed series; samples may come in any order of time.
bool builder_sample(Builder *builder, uint32_t series, int64_t ts, uint32_t callsite,
                    uint32_t origin, const int64_t *values);

// Brings *value, which has `decimals`, and the metric's earlier values to one scale.
bool builder_align_decimals(Builder *builder, uint32_t metric, int64_t *value, unsigned decimals);

// ---- Notes. `line` may be NO_NUMBER; binary formats put the offset in the reason.

// Input that was passed over: an error under `strict`.
bool builder_skipped(Builder *builder, int64_t line, const char *format, ...) PRINTF_LIKE(3);
// A flaw that lost no input, such as a library without symbols: never an error.
bool builder_problem(Builder *builder, int64_t line, const char *format, ...) PRINTF_LIKE(3);
// Adds a key or replaces its value.
bool builder_metadata(Builder *builder, Text key, Text value);
