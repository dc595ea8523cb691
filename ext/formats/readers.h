// Every reader. format.c holds the order in which they are tried.
#pragma once

#include "formats/format.h"

extern const Format PERF_DATA_FORMAT;
extern const Format PERFETTO_FORMAT;
extern const Format PPROF_FORMAT;
extern const Format SPEEDSCOPE_FORMAT;
extern const Format HEAPPROFILE_FORMAT;
extern const Format TRACE_EVENTS_FORMAT;
extern const Format CPUPROFILE_FORMAT;
extern const Format HEAPTRACK_FORMAT;
extern const Format PERFSPECT_FORMAT;
extern const Format PERF_SCRIPT_FORMAT;
extern const Format FOLDED_FORMAT;
