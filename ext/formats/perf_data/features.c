// The sections that describe a recording: build ids, names of events, the machine.
#include <inttypes.h>

#include "formats/perf_data/recording.h"

enum { MISC_BUILD_ID_SIZE = 1 << 15, BUILD_ID_BYTES = 20, BUILD_ID_FIELD_BYTES = 24 };

typedef struct Feature Feature;
struct Feature {
  uint64_t number;
  const char *name;
  void (*read)(Recording *recording, const Feature *feature, Fields *fields);
};

bool feature_read_build_id(Recording *recording, const Record *record) {
  Fields fields = {record->body, false};
  fields_u32(&fields); // the pid
  Text id = fields_bytes(&fields, BUILD_ID_FIELD_BYTES), path = text_before_nul(fields.rest);
  CpuMode mode = record_mode(record);
  if (fields.overran || mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
    return !fields.overran;
  size_t size = (unsigned char)id.data[BUILD_ID_BYTES];
  bool has_size = record->misc & MISC_BUILD_ID_SIZE && size <= BUILD_ID_BYTES;
  id.size = has_size ? size : BUILD_ID_BYTES;
  while (!has_size && text_ends_with(id, TEXT("\0\0\0\0"))) id.size -= 4;
  // The kernel goes by the path of its vmlinux where perf found one.
  if (mode == MODE_KERNEL && text_starts_with(path, TEXT("/")) && !text_contains(path, TEXT(".ko")))
    path = TEXT(KERNEL_NAME);
  libraries_set_build_id(&recording->libraries, path, libraries_hex_id(&recording->libraries, id));
  return true;
}

static void read_build_ids(Recording *recording, const Feature *feature, Fields *fields) {
  (void)feature;
  while (fields->rest.size && task_tick(recording->task, 1)) {
    Record record = {.type = fields_u32(fields)};
    record.misc = fields_u16(fields);
    record.body = fields_bytes(fields, (uint64_t)fields_u16(fields) - RECORD_HEADER_BYTES);
    if (!feature_read_build_id(recording, &record)) fields->overran = true;
  }
}

static void read_metadata(Recording *recording, const Feature *feature, Fields *fields) {
  // perf writes an empty section for what it could not find out.
  Text value = fields->rest.size ? fields_sized_string(fields) : TEXT("");
  if (value.size) builder_metadata(recording->builder, text_of(feature->name), value);
}

static void read_command(Recording *recording, const Feature *feature, Fields *fields) {
  Buffer command = {.task = recording->task};
  uint32_t count = fields_u32(fields);
  // hiperf has one string where perf has a list.
  bool is_one = count == fields->rest.size;
  if (is_one) buffer_append(&command, text_before_nul(fields->rest));
  for (uint32_t i = 0; !is_one && i < count && !fields->overran && task_tick(recording->task, 1);
       i++) {
    if (i) buffer_append_char(&command, ' ');
    buffer_append(&command, fields_sized_string(fields));
  }
  if (command.size)
    builder_metadata(recording->builder, text_of(feature->name), buffer_text(&command));
  buffer_free(&command);
}

static void read_event_names(Recording *recording, const Feature *feature, Fields *fields) {
  (void)feature;
  Events *events = &recording->events;
  uint32_t count = fields_u32(fields);
  uint32_t attr_size = fields_u32(fields);
  for (uint32_t i = 0; i < count && !fields->overran && task_tick(recording->task, 1); i++) {
    fields_bytes(fields, attr_size);
    uint32_t id_count = fields_u32(fields);
    Text name = fields_sized_string(fields), ids = fields_items(fields, id_count, 8);
    uint32_t event = ids.size ? int_map_get(&events->by_id, word_at(ids, 0)) : NONE;
    if (event == NONE) event = i;
    if (event < events->list.count && name.size && !fields->overran)
      events->list.items[event].name = builder_string(recording->builder, name);
  }
}

// Each line is `name,type,config`.
static void read_simpleperf_event_names(Recording *recording, Text lines) {
  while (lines.size && task_tick(recording->task, 1)) {
    Text line = text_split(&lines, '\n'), name = text_split(&line, ',');
    int64_t type = 0, config = 0;
    if (text_to_integer(text_split(&line, ','), &type) && text_to_integer(line, &config))
      events_name_config(&recording->events, (uint64_t)type, (uint64_t)config, name);
  }
}

static void read_simpleperf_notes(Recording *recording, const Feature *feature, Fields *fields) {
  (void)feature;
  while (fields->rest.size && task_tick(recording->task, 1)) {
    Text key = fields_string(fields);
    Text value = fields_string(fields);
    if (text_equals(key, TEXT("event_type_info")))
      read_simpleperf_event_names(recording, value);
    else if (key.size && !fields->overran)
      builder_metadata(recording->builder, key, value);
  }
}

enum {
  FEATURE_SIMPLEPERF_FILES = 128,
  FEATURE_SIMPLEPERF_FILES2 = 132,
  FEATURE_HIPERF_FILES = 192
};

static void read_saved_symbols(Recording *recording, const Feature *feature, Fields *fields) {
  Libraries *libraries = &recording->libraries;
  fields->overran = !(feature->number == FEATURE_HIPERF_FILES
                          ? hiperf_read_files(libraries, fields->rest)
                          : simpleperf_read_files(libraries, fields->rest,
                                                  feature->number == FEATURE_SIMPLEPERF_FILES2));
}

static void read_hiperf_stacks(Recording *recording, const Feature *feature, Fields *fields) {
  (void)feature;
  for (uint32_t tables = fields_u32(fields); tables && !fields->overran; tables--) {
    uint32_t pid = (uint32_t)fields_u64(fields); // and the table's capacity
    for (uint32_t nodes = fields_u32(fields); nodes && !fields->overran; nodes--) {
      uint32_t index = fields_u32(fields);
      if (!perf_stacks_add_shared_node(&recording->stacks, pid, index, fields_u64(fields)) ||
          !task_tick(recording->task, 1))
        return;
    }
  }
}

static const Feature FEATURES[] = {
    {2, "build ids", read_build_ids},
    {3, "hostname", read_metadata},
    {4, "os_release", read_metadata},
    {5, "perf_version", read_metadata},
    {6, "arch", read_metadata},
    {8, "cpu_model", read_metadata},
    {11, "command", read_command},
    {12, "event names", read_event_names},
    {FEATURE_SIMPLEPERF_FILES, "symbols", read_saved_symbols},
    {129, "notes", read_simpleperf_notes},
    {FEATURE_SIMPLEPERF_FILES2, "symbols", read_saved_symbols},
    {FEATURE_HIPERF_FILES, "symbols", read_saved_symbols},
    {FEATURE_HIPERF_STACKS, "stacks", read_hiperf_stacks},
};

static const Feature *find_feature(uint64_t number) {
  for (size_t i = 0; i < COUNT_OF(FEATURES); i++)
    if (FEATURES[i].number == number) return &FEATURES[i];
  return NULL;
}

bool feature_is_used(uint64_t feature) { return find_feature(feature); }

bool feature_read(Recording *recording, uint64_t number, Text bytes) {
  const Feature *feature = find_feature(number);
  Fields fields = {bytes, false};
  if (feature) feature->read(recording, feature, &fields);
  if (feature && fields.overran)
    builder_skipped(recording->builder, NO_NUMBER, "the section with the %s is damaged",
                    feature->name);
  return task_ok(recording->task);
}
