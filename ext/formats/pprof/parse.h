// A pprof file as it streams by. Its parts come in any order and name each other by id, so nothing
// is resolved here; but stacks go straight into a tree, and take little room.
#pragma once

#include "formats/format.h"
#include "formats/pprof/schema.h"
#include "io/protobuf.h"

// A message of numbers only, by field number.
typedef struct {
  uint64_t offset;
  uint64_t fields[MAPPING_FIELDS];
} RawMapping;

typedef struct {
  uint64_t offset;
  uint64_t fields[FUNCTION_FIELDS];
} RawFunction;

typedef struct {
  uint64_t offset;
  uint64_t fields[VALUE_TYPE_FIELDS];
} RawValueType;

typedef struct {
  uint64_t fields[LINE_FIELDS];
} RawLine;

typedef struct {
  uint64_t id, mapping_id, address;
  uint64_t offset;                 // of its definition, or until then of its first use
  uint32_t first_line, line_count; // innermost first
  bool is_defined;
} RawLocation;

typedef struct {
  uint32_t node;
  StringId labels; // in label_sets
} RawSample;

// The location of samples that have none.
enum { NO_STACK_LOCATION = 0 };

typedef struct {
  // If this is set beforehand, it gives each sample's node, and what describes stacks is passed
  // over.
  const Indices *known_callsites;

  Indices strings; // the builder's ids; NO_STRING for index 0
  VECTOR(RawValueType) sample_types;
  RawValueType period_type;
  uint64_t numbers[PROFILE_FIELDS]; // the fields that are single numbers
  Numbers comments;
  uint64_t end_offset;

  VECTOR(RawMapping) mappings;
  VECTOR(RawFunction) functions;
  VECTOR(RawLocation) locations;
  VECTOR(RawLine) lines;
  IntMap mapping_rows, function_rows; // by id

  Trie stacks; // keyed by row of `locations`
  VECTOR(RawSample) samples;
  Numbers values; // `width` for each sample
  size_t width;
  uint64_t first_sample_offset;
  Pool label_sets;       // a sample's label fields, as encoded
  Numbers label_offsets; // where each set was first seen, by id - 1
} RawProfile;

Probe pprof_probe(Text start, bool is_all);

// Start with zeroes, and free them whatever happens.
bool raw_profile_parse(Input *input, Builder *builder, RawProfile *raw);
void raw_profile_free(RawProfile *raw);

// A string by its index; NO_STRING for 0, and after failing the task if there is no such index.
StringId raw_profile_string(Task *task, const RawProfile *raw, uint64_t index);
