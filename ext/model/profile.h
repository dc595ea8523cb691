// A profile as columns. Every format is read into this, and every result is computed from it.
#pragma once

#include "base/pool.h"
#include "base/trie.h"

#define NO_NUMBER INT64_MIN // an unknown pid, tid, CPU, line or time

typedef struct {
  StringId name;     // the library's path or the script's URL
  StringId build_id; // lower-case hex
  uint64_t start, end, file_offset;
} Mapping;

// One function at a frame's address.
typedef struct {
  StringId name, source_file;
  int64_t line; // from 1, or NO_NUMBER
} Symbol;

// With symbols a frame stands for those, the outermost first; without, for its own name.
typedef struct {
  StringId name, deobfuscated_name;
  uint32_t mapping;
  uint32_t first_symbol, symbol_count;
  uint64_t address; // relative to the library's file where that is known; 0 if there is none
} Frame;

typedef struct {
  int64_t pid;
  int64_t upid; // NO_NUMBER unless loaded from tables
  StringId name;
} Process;

typedef struct {
  int64_t tid;
  uint32_t process;
  StringId name;
} Thread;

typedef struct {
  StringId name, value;
} Label;

// What a sample says beside its time, stack and values.
typedef struct {
  int64_t cpu;
  uint32_t thread;
  StringId labels; // see profile_label
} Origin;

// Samples that have the same metrics: one perf event, a pprof file's samples, a heap's history.
typedef struct {
  uint32_t first_metric, metric_count;
  bool is_timed;
  bool is_summed; // no two rows have the same callsite, thread and labels
  // Rows are allocations and frees, and the metrics are among the four heap metrics. A time
  // window then excludes its start and includes its end.
  bool is_heap;
  size_t count, capacity;
  int64_t *ts; // nanoseconds, ascending; NULL unless timed
  uint32_t *callsite, *origin;
} Series;

typedef struct {
  StringId name, unit; // units are pprof's: "count", "nanoseconds", "bytes", ...
  uint32_t series;
  unsigned decimals; // a value stands for value / 10^decimals
  double magnitude;  // see decimals_choose
  int64_t *values;   // by row of the series; NULL if every value is 1
} Metric;

typedef struct {
  int64_t line; // or NO_NUMBER
  StringId reason;
} Problem;

// Row 0 of mappings, processes, threads and origins is the one about which nothing is known.
typedef struct {
  Pool strings;
  VECTOR(Mapping) mappings;
  VECTOR(Symbol) symbols;
  VECTOR(Frame) frames;
  Trie callsites; // keyed by frame

  VECTOR(Process) processes;
  VECTOR(Thread) threads;
  Pool label_sets; // arrays of Label, sorted by name
  VECTOR(Origin) origins;

  VECTOR(Series) series;
  VECTOR(Metric) metrics;
  uint32_t default_metric;

  StringId format;
  int64_t lost_samples;
  int64_t problem_count;
  VECTOR(Problem) problems; // the first LIMIT_LISTED_PROBLEMS
  VECTOR(Label) metadata;
} Profile;

Profile *profile_new(Task *task);
void profile_free(Profile *profile);

static inline Text profile_text(const Profile *profile, StringId id) {
  return pool_text(&profile->strings, id);
}

static inline bool profile_has_samples(const Profile *profile) {
  for (size_t i = 0; i < profile->series.count; i++)
    if (profile->series.items[i].count) return true;
  return false;
}

static inline int64_t metric_value(const Metric *metric, size_t row) {
  return metric->values ? metric->values[row] : 1;
}

static inline size_t profile_label_count(const Profile *profile, StringId labels) {
  return pool_text(&profile->label_sets, labels).size / sizeof(Label);
}
Label profile_label(const Profile *profile, StringId labels, size_t index);
// The value of the set's label, or NO_STRING.
StringId profile_label_value(const Profile *profile, StringId labels, Text name);
// The value of a metadata key; its data is NULL if there is none.
Text profile_metadata(const Profile *profile, Text key);

// A frame stands for at least one function. `index` counts from the outermost.
static inline uint32_t frame_function_count(const Frame *frame) {
  return frame->symbol_count ? frame->symbol_count : 1;
}
static inline Symbol frame_function(const Profile *profile, const Frame *frame, uint32_t index) {
  if (frame->symbol_count) return profile->symbols.items[frame->first_symbol + index];
  return (Symbol){frame->deobfuscated_name ? frame->deobfuscated_name : frame->name, NO_STRING,
                  NO_NUMBER};
}

// ---- The columns of a series and its metrics, kept in step.

// Makes room for `total` rows in all.
bool series_reserve(Task *task, Profile *profile, uint32_t series, size_t total);

// Gives a metric whose values are all 1 a column that says so.
bool metric_materialize(Task *task, const Profile *profile, Metric *metric);

// Adds a row, with one value for each metric.
static inline bool series_append(Task *task, Profile *profile, uint32_t index, int64_t ts,
                                 uint32_t callsite, uint32_t origin, const int64_t *values) {
  Series *series = &profile->series.items[index];
  size_t row = series->count;
  if (row == series->capacity && !series_reserve(task, profile, index, row + 1)) return false;
  for (uint32_t i = 0; i < series->metric_count; i++) {
    Metric *metric = &profile->metrics.items[series->first_metric + i];
    if (!metric->values && values[i] == 1) continue;
    if (!metric->values && !metric_materialize(task, profile, metric)) return false;
    metric->values[row] = values[i];
  }
  if (series->is_timed) series->ts[row] = ts;
  series->callsite[row] = callsite;
  series->origin[row] = origin;
  series->count++;
  return true;
}

// Puts the rows in order of time. Rows of one time keep their order.
bool series_sort(Task *task, Profile *profile, uint32_t series);

// ---- Refusing profiles that are small only because they repeat something by reference.

// The stacks, with their inlined functions.
bool profile_check_stacks(Task *task, const Profile *profile);
// The names, as tables and results spell them out.
bool profile_check_names(Task *task, const Profile *profile);
