// One export of OpenTelemetry profiles (ProfilesData): profiles, and the dictionary that they
// share. Messages stay encoded, where the input has them, until they are needed.
#pragma once

#include "base/int_map.h"
#include "io/protobuf.h"
#include "model/builder.h"

// Field numbers, from profiles.proto and common.proto.
enum { DATA_RESOURCES = 1, DATA_DICTIONARY };
enum { RESOURCES_RESOURCE = 1, RESOURCES_SCOPES, RESOURCE_ATTRIBUTES = 1 };
enum { SCOPES_SCOPE = 1, SCOPES_PROFILES, SCOPE_ATTRIBUTES = 3 };
enum {
  OTLP_SAMPLE_TYPE = 1,
  OTLP_SAMPLES,
  OTLP_TIME,
  OTLP_DURATION,
  OTLP_PERIOD_TYPE,
  OTLP_PERIOD,
  OTLP_PROFILE_ID,
  OTLP_DROPPED_ATTRIBUTES,
  OTLP_PAYLOAD_FORMAT,
  OTLP_PAYLOAD,
  OTLP_ATTRIBUTES,
  OTLP_ATTRIBUTES_OF_1_8,
  OTLP_PROFILE_FIELDS
};
enum { SAMPLE_STACK = 1, SAMPLE_TIMES = 5 };
enum { MAPPING_ATTRIBUTES = 5, LOCATION_ATTRIBUTES = 4 };

#define FIXED64_TAG(number) ((uint32_t)(number) << 3 | WIRE_FIXED64)

// The dictionary's tables, by their field numbers.
typedef enum {
  TABLE_MAPPINGS = 1,
  TABLE_LOCATIONS,
  TABLE_FUNCTIONS,
  TABLE_LINKS,
  TABLE_STRINGS,
  TABLE_ATTRIBUTES,
  TABLE_STACKS,
  TABLE_LIMIT
} DictionaryTable;

// Version 1.10 gave three fields of a sample each other's numbers.
typedef struct {
  uint32_t values, attributes, link;
} SampleLayout;

typedef struct {
  Text message;
  Text resource, scope; // those that it stands under
} ListedProfile;

// Start with `builder` and the input's place set.
typedef struct {
  Builder *builder;
  Task *task;
  const char *start; // the byte at `offset` of the input
  uint64_t offset;

  VECTOR(ListedProfile) profiles;
  VECTOR(Text) tables[TABLE_LIMIT];
  bool has_dictionary;
  SampleLayout layout;

  uint32_t *frames, *callsites; // by location and by stack: NONE until they are needed
  Indices stack;
  VECTOR(Symbol) symbols;
  VECTOR(Label) labels;
  Buffer text;
} Export;

// ---- export.c

// Takes a field of ProfilesData.
bool export_add(Export *export, const ProtoField *outer);
// Puts the message's offset before the error, unless that has one. True if there is no error.
bool export_locate(const Export *export, Text message);
// Entry 0 stands for none, and is empty even where a table leaves it out.
Text export_entry(Export *export, DictionaryTable table, uint64_t index);
// NO_STRING for the empty one.
StringId export_string(Export *export, uint64_t index);
// Leaves it ready for another export from the same input.
void export_clear(Export *export);

// ---- layout.c

// Whether what stands in a profile's place starts with the ids of a trace and a span.
bool message_is_span(Text message);
// Sets the layout, or refuses a version that we do not read.
bool export_choose_layout(Export *export);
// The number of a sample's timestamps.
size_t sample_time_count(Task *task, Text sample);

// ---- stacks.c

// NONE on failure.
uint32_t export_callsite(Export *export, uint64_t stack);

// ---- attributes.c

// An entry of the attribute table. Either half may be NO_STRING.
Label export_attribute(Export *export, uint64_t index);
// These add to export->labels, in place of any label of the same name.
void export_label_profile(Export *export, const ListedProfile *profile);
void export_label_sample(Export *export, Text sample);
// The origin that has export->labels, which it sorts.
uint32_t export_origin(Export *export);
