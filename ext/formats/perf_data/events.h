// The recorded events: their attributes, which lay out every record, their ids and their names.
#pragma once

#include "base/buffer.h"
#include "formats/perf_data/record.h"
#include "model/builder.h"

enum {
  SAMPLE_IP = 1 << 0,
  SAMPLE_TID = 1 << 1,
  SAMPLE_TIME = 1 << 2,
  SAMPLE_ADDR = 1 << 3,
  SAMPLE_READ = 1 << 4,
  SAMPLE_CALLCHAIN = 1 << 5,
  SAMPLE_ID = 1 << 6,
  SAMPLE_CPU = 1 << 7,
  SAMPLE_PERIOD = 1 << 8,
  SAMPLE_STREAM_ID = 1 << 9,
  SAMPLE_RAW = 1 << 10,
  SAMPLE_BRANCH_STACK = 1 << 11,
  SAMPLE_REGS_USER = 1 << 12,
  SAMPLE_STACK_USER = 1 << 13,
  SAMPLE_IDENTIFIER = 1 << 16,
};

typedef struct {
  uint32_t type;
  uint64_t config, sample_type, read_format, branch_sample_type, user_register_mask;
  uint64_t fixed_period; // 0 for an event that is sampled by frequency
  bool is_inherited, excludes_user, excludes_kernel;
  bool marks_all_records; // other records end with a sample's time and id too
  StringId name;          // NO_STRING until the file tells it
} Event;

// Start with `{.builder = builder}`.
typedef struct {
  Builder *builder;
  VECTOR(Event) list;
  IntMap by_id;
} Events;

// `attr` is a perf_event_attr of any size, `ids` an array of 64-bit words.
bool events_add(Events *events, Text attr, Text ids);
bool events_add_id(Events *events, uint64_t event, uint64_t id);
// Names the events of this type and config that have no name yet.
void events_name_config(Events *events, uint64_t type, uint64_t config, Text name);
// The name that the file gave, else one made from the attributes.
void event_append_name(const Events *events, const Event *event, Buffer *out);

// The event that a record of the kernel's belongs to, or NONE.
uint32_t events_owner(const Events *events, const Record *record);
// The time by which such a record must be ordered, or 0 to take it as it comes.
uint64_t events_record_time(const Events *events, const Record *record);

void events_free(Events *events);
