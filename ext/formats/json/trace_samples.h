// The `samples` and `stackFrames` that stand beside a trace's events, as Hermes writes them.
// Nothing enters the profile before the end, as the file may turn out to have a V8 profile.
#pragma once

#include "formats/json/trace_threads.h"

typedef struct {
  int64_t id, parent; // NO_NUMBER at the root
  int64_t line, column, address;
  uint64_t offset;
  StringId name, url; // in TraceSamples.texts
} StackFrame;

typedef struct {
  int64_t frame, cpu;
  uint32_t track;
} TraceSample;

// Start with `{.threads = threads}`.
typedef struct {
  TraceThreads *threads;
  Pool texts;
  VECTOR(StackFrame) frames;
  VECTOR(TraceSample) samples;
  Numbers times;      // by sample
  Numbers incomplete; // the offsets of samples that lack a time or a frame
} TraceSamples;

void trace_samples_free(TraceSamples *samples);

// Each reads the member at the cursor. Rejections must be held: what they spoil is noted.
void trace_samples_read(TraceSamples *samples, Json *json);
void trace_samples_read_frames(TraceSamples *samples, Json *json);

// Gives the builder its metrics and the samples.
void trace_samples_build(TraceSamples *samples);
