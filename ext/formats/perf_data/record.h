// One record of a perf.data file, and the numbers that perf gives to their types.
#pragma once

#include "io/fields.h"

enum {
  RECORD_MMAP = 1,
  RECORD_LOST = 2,
  RECORD_COMM = 3,
  RECORD_FORK = 7,
  RECORD_SAMPLE = 9,
  RECORD_MMAP2 = 10,
  RECORD_LOST_SAMPLES = 13,
  RECORD_KSYMBOL = 17,
  RECORD_CALLCHAIN_DEFERRED = 22,
  // The recorder's own, which have no timestamp.
  RECORD_ATTR = 64,
  RECORD_EVENT_TYPE = 65,
  RECORD_TRACING_DATA = 66,
  RECORD_BUILD_ID = 67,
  RECORD_FINISHED_ROUND = 68,
  RECORD_AUXTRACE = 71,
  RECORD_EVENT_UPDATE = 78,
  RECORD_FEATURE = 80,
  RECORD_COMPRESSED = 81,
  RECORD_FINISHED_INIT = 82,
  RECORD_COMPRESSED2 = 83,
  RECORD_SIMPLEPERF_KALLSYMS = 32769,
  RECORD_SIMPLEPERF_SPLIT = 32772,
  RECORD_SIMPLEPERF_SPLIT_END = 32773,
  RECORD_SIMPLEPERF_EVENT_ID = 32774,
};

typedef enum {
  MODE_UNKNOWN,
  MODE_KERNEL,
  MODE_USER,
  MODE_HYPERVISOR,
  MODE_GUEST_KERNEL,
  MODE_GUEST_USER
} CpuMode;

enum { RECORD_HEADER_BYTES = 8 };

typedef struct {
  uint32_t type;
  uint16_t misc;
  Text body;
  uint64_t offset; // in the input: its own, or that of the compressed record around it
} Record;

static inline CpuMode record_mode(const Record *record) { return (CpuMode)(record->misc & 7); }
