// The fields of one sample record.
#pragma once

#include "formats/perf_data/events.h"

enum { BRANCH_WORDS = 3 }; // from, to and flags

// Counter readings, each a value and, `id_at` words later, its event's id.
typedef struct {
  Text words;
  size_t count, stride, id_at;
} Readings;

// Texts are arrays of words within the record, empty when not recorded.
typedef struct {
  CpuMode mode;
  bool has_ip;
  uint64_t ip, time, period;
  int64_t pid, tid, cpu; // or NO_NUMBER
  Readings readings;
  Text callchain;
  Text calls; // the branch stack, if the processor kept it as a call stack
  uint64_t register_mask;
  Text registers; // of a 64-bit user context, one for each bit of the mask
  Text stack;
  Text unread; // the fields that follow the stack
} Sample;

// False if the record is too short for its event's fields.
bool sample_parse(const Event *event, const Record *record, Sample *sample);
