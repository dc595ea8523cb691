// The field numbers of pprof's profile.proto, and what our own BLOBs add to it.
#pragma once

#include <stdbool.h>

enum {
  PROFILE_SAMPLE_TYPE = 1,
  PROFILE_SAMPLE,
  PROFILE_MAPPING,
  PROFILE_LOCATION,
  PROFILE_FUNCTION,
  PROFILE_STRING,
  PROFILE_DROP_FRAMES,
  PROFILE_KEEP_FRAMES,
  PROFILE_TIME_NANOS,
  PROFILE_DURATION_NANOS,
  PROFILE_PERIOD_TYPE,
  PROFILE_PERIOD,
  PROFILE_COMMENT,
  PROFILE_DEFAULT_SAMPLE_TYPE,
  PROFILE_DOC_URL,
  PROFILE_FIELDS
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT, VALUE_TYPE_FIELDS };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE, SAMPLE_LABEL, SAMPLE_FIELDS };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER, LABEL_UNIT, LABEL_FIELDS };
enum {
  MAPPING_ID = 1,
  MAPPING_START,
  MAPPING_LIMIT,
  MAPPING_FILE_OFFSET,
  MAPPING_FILE_NAME,
  MAPPING_BUILD_ID,
  MAPPING_HAS_FUNCTIONS,
  MAPPING_HAS_FILE_NAMES,
  MAPPING_HAS_LINE_NUMBERS,
  MAPPING_HAS_INLINE_FRAMES,
  MAPPING_FIELDS
};
enum {
  LOCATION_ID = 1,
  LOCATION_MAPPING_ID,
  LOCATION_ADDRESS,
  LOCATION_LINE,
  LOCATION_IS_FOLDED,
  LOCATION_FIELDS
};
enum { LINE_FUNCTION_ID = 1, LINE_NUMBER, LINE_COLUMN, LINE_FIELDS };
enum {
  FUNCTION_ID = 1,
  FUNCTION_NAME,
  FUNCTION_SYSTEM_NAME,
  FUNCTION_FILE_NAME,
  FUNCTION_START_LINE,
  FUNCTION_FIELDS
};

// The single fields of a file that the model keeps as metadata. So it does period_type, as
// NAME/UNIT.
typedef struct {
  const char *key;
  unsigned field;
  bool is_string;
} HeaderField;

static const HeaderField HEADER_FIELDS[] = {
    {"time_nanos", PROFILE_TIME_NANOS, false},  {"duration_nanos", PROFILE_DURATION_NANOS, false},
    {"period", PROFILE_PERIOD, false},          {"drop_frames", PROFILE_DROP_FRAMES, true},
    {"keep_frames", PROFILE_KEEP_FRAMES, true}, {"doc_url", PROFILE_DOC_URL, true}};

// People store our BLOBs, so these spellings never change, and those of docs/formats/binary.md's
// comments neither. Raise the version only for what an older reader would misread.
enum { BLOB_VERSION = 1 };
#define PID_LABEL "flamegraph.pid"
#define PROCESS_LABEL "flamegraph.process"
#define TID_LABEL "flamegraph.tid"
#define THREAD_LABEL "flamegraph.thread"
