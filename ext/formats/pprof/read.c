// The pprof reader: resolves a parsed file's ids and strings into the model.
#include <inttypes.h>

#include "formats/pprof/comments.h"
#include "formats/pprof/labels.h"
#include "formats/pprof/parse.h"
#include "formats/pprof/reread.h"
#include "formats/readers.h"
#include "io/decoders.h"

typedef struct {
  Task *task;
  Builder *builder;
  RawProfile *raw;
  bool is_ours;
  VECTOR(Symbol) symbols; // of the location at hand
} Reader;

static bool locate(Task *task, uint64_t offset) {
  return task_ok(task) || task_locate(task, "offset %" PRIu64, offset);
}

// pprof has the empty string for what is not known.
static StringId known_string(Reader *reader, uint64_t index) {
  StringId id = raw_profile_string(reader->task, reader->raw, index);
  return profile_text(reader->builder->profile, id).size ? id : NO_STRING;
}

static Text text_at(Reader *reader, uint64_t index) {
  StringId id = known_string(reader, index);
  return id ? profile_text(reader->builder->profile, id) : TEXT("");
}

static bool read_comments(Reader *reader, SampleType *types) {
  const RawProfile *raw = reader->raw;
  Indices comments = {0};
  for (size_t i = 0; i < raw->comments.count && task_tick(reader->task, 1); i++) {
    StringId comment = known_string(reader, (uint64_t)raw->comments.items[i]);
    if (comment && !VECTOR_PUSH(reader->task, &comments, comment)) break;
  }
  if (locate(reader->task, raw->end_offset))
    comments_apply(reader->builder, &comments, types, raw->sample_types.count, &reader->is_ours);
  memory_free(comments.items);
  return task_ok(reader->task);
}

static void add_metrics(Reader *reader, const SampleType *types, size_t count) {
  Builder *builder = reader->builder;
  Profile *profile = builder->profile;
  StringId default_name = known_string(reader, reader->raw->numbers[PROFILE_DEFAULT_SAMPLE_TYPE]);
  if (!locate(reader->task, reader->raw->end_offset)) return;
  uint32_t chosen = NONE;
  for (uint32_t i = 0; i < count; i++) {
    if (!i || types[i].starts_series) builder_series(builder, SERIES_UNTIMED);
    if (builder_metric(builder, profile_text(profile, types[i].name),
                       profile_text(profile, types[i].unit)) == NONE)
      return;
    profile->metrics.items[i].decimals = types[i].decimals;
    if (types[i].is_default || (chosen == NONE && types[i].name == default_name)) chosen = i;
  }
  if (count) profile->default_metric = chosen == NONE ? (uint32_t)count - 1 : chosen;
}

static bool read_metrics(Reader *reader) {
  Task *task = reader->task;
  const RawProfile *raw = reader->raw;
  size_t count = raw->sample_types.count;
  if (raw->samples.count && (raw->width != count || !count))
    return task_fail(task, "offset %" PRIu64 ": a sample has %zu values for %zu sample types",
                     raw->first_sample_offset, raw->width, count);
  SampleType *types = NEW(task, SampleType, count);
  if (!types) return false;
  for (size_t i = 0; i < count && task_ok(task); i++) {
    const RawValueType *type = &raw->sample_types.items[i];
    Text name = text_at(reader, type->fields[VALUE_TYPE_NAME]);
    types[i].name = builder_string(reader->builder, name.size ? name : TEXT("value"));
    types[i].unit = builder_string(reader->builder, text_at(reader, type->fields[VALUE_TYPE_UNIT]));
    locate(task, type->offset);
  }
  if (task_ok(task) && read_comments(reader, types)) add_metrics(reader, types, count);
  memory_free(types);
  return task_ok(task);
}

static bool read_metadata(Reader *reader) {
  Buffer text = {.task = reader->task};
  for (size_t i = 0; i < COUNT_OF(HEADER_FIELDS); i++) {
    uint64_t value = reader->raw->numbers[HEADER_FIELDS[i].field];
    if (!value) continue;
    text.size = 0;
    if (HEADER_FIELDS[i].is_string)
      buffer_append(&text, text_at(reader, value));
    else
      buffer_append_integer(&text, (int64_t)value);
    builder_metadata(reader->builder, text_of(HEADER_FIELDS[i].key), buffer_text(&text));
  }
  const uint64_t *period_type = reader->raw->period_type.fields;
  text.size = 0;
  buffer_append(&text, text_at(reader, period_type[VALUE_TYPE_NAME]));
  buffer_append_char(&text, '/');
  buffer_append(&text, text_at(reader, period_type[VALUE_TYPE_UNIT]));
  if (text.size > 1) builder_metadata(reader->builder, TEXT("period_type"), buffer_text(&text));
  buffer_free(&text);
  return locate(reader->task, reader->raw->end_offset);
}

// Like pprof, takes a mapping that is not defined for none.
static Mapping mapping_resolve(Reader *reader, uint64_t id) {
  uint32_t row = id ? int_map_get(&reader->raw->mapping_rows, id) : NONE;
  if (row == NONE) return (Mapping){0};
  const RawMapping *raw = &reader->raw->mappings.items[row];
  Mapping mapping = {.name = known_string(reader, raw->fields[MAPPING_FILE_NAME]),
                     .build_id = known_string(reader, raw->fields[MAPPING_BUILD_ID]),
                     .start = raw->fields[MAPPING_START],
                     .end = raw->fields[MAPPING_LIMIT],
                     .file_offset = raw->fields[MAPPING_FILE_OFFSET]};
  locate(reader->task, raw->offset);
  return mapping;
}

static bool add_symbol(Reader *reader, const RawLocation *location, RawLine line) {
  uint64_t id = line.fields[LINE_FUNCTION_ID];
  int64_t number = (int64_t)line.fields[LINE_NUMBER];
  Symbol symbol = {.line = number > 0 ? number : NO_NUMBER,
                   .column = symbol_position((int64_t)line.fields[LINE_COLUMN])};
  uint32_t row = int_map_get(&reader->raw->function_rows, id);
  if (row != NONE) {
    const RawFunction *function = &reader->raw->functions.items[row];
    symbol.name = known_string(reader, function->fields[FUNCTION_NAME]);
    if (!symbol.name) symbol.name = known_string(reader, function->fields[FUNCTION_SYSTEM_NAME]);
    symbol.source_file = known_string(reader, function->fields[FUNCTION_FILE_NAME]);
    symbol.start_line = symbol_position((int64_t)function->fields[FUNCTION_START_LINE]);
    if (!locate(reader->task, function->offset)) return false;
  } else if (id) {
    return task_fail(reader->task, "offset %" PRIu64 ": function %" PRIu64 " is not defined",
                     location->offset, id);
  }
  return VECTOR_PUSH(reader->task, &reader->symbols, symbol) && task_tick(reader->task, 1);
}

static uint32_t location_resolve(Reader *reader, const RawLocation *location) {
  if (!location->is_defined) {
    task_fail(reader->task, "offset %" PRIu64 ": location %" PRIu64 " is not defined",
              location->offset, location->id);
    return NONE;
  }
  Mapping mapping = mapping_resolve(reader, location->mapping_id);
  if (!task_ok(reader->task)) return NONE;
  reader->symbols.count = 0;
  for (uint32_t i = location->line_count; i--;)
    if (!add_symbol(reader, location, reader->raw->lines.items[location->first_line + i]))
      return NONE;
  const Symbol *symbols = reader->symbols.items;
  size_t count = reader->symbols.count;
  StringId name = count ? symbols[0].name : NO_STRING;
  if (count == 1 && !symbol_has_place(symbols[0])) count = 0;
  uint64_t address =
      location->address ? location->address - mapping.start + mapping.file_offset : 0;
  return builder_frame(reader->builder, name, builder_mapping(reader->builder, mapping), address,
                       symbols, count);
}

// Locations that are one frame make stacks that are one callsite.
static void merge_stacks(Reader *reader) {
  RawProfile *raw = reader->raw;
  uint32_t *callsites = raw->stacks.key; // each takes the place of its frame
  for (size_t node = 0; node < raw->stacks.count && task_tick(reader->task, 1); node++) {
    uint32_t parent = raw->stacks.parent[node];
    callsites[node] = builder_callsite(reader->builder, parent == NONE ? NONE : callsites[parent],
                                       raw->stacks.key[node]);
  }
  for (size_t i = 0; i < raw->samples.count; i++)
    raw->samples.items[i].node = callsites[raw->samples.items[i].node];
}

static bool read_stacks(Reader *reader) {
  Task *task = reader->task;
  RawProfile *raw = reader->raw;
  Profile *profile = reader->builder->profile;
  uint32_t *frames = memory_nones(task, raw->locations.count); // NONE where no stack has it
  if (!frames) return false;
  for (size_t node = 0; node < raw->stacks.count; node++) frames[raw->stacks.key[node]] = 0;
  size_t used = 0;
  for (size_t row = 0; row < raw->locations.count && task_tick(task, 1); row++) {
    if (frames[row] == NONE) continue;
    frames[row] = row == NO_STACK_LOCATION
                      ? builder_named_frame(reader->builder, TEXT("[no stack]"))
                      : location_resolve(reader, &raw->locations.items[row]);
    used++;
  }
  for (size_t node = 0; node < raw->stacks.count; node++)
    raw->stacks.key[node] = frames[raw->stacks.key[node]];
  memory_free(frames);
  if (!task_tick(task, raw->stacks.count)) return false;
  if (used != profile->frames.count) {
    merge_stacks(reader);
  } else {
    trie_free(&profile->callsites);
    profile->callsites = raw->stacks;
    raw->stacks = (Trie){0};
  }
  return task_ok(task);
}

static bool any_nonzero(const int64_t *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (values[i]) return true;
  return false;
}

// With several series, a sample belongs to those in which it has a value.
static bool read_samples(Reader *reader) {
  const RawProfile *raw = reader->raw;
  const Profile *profile = reader->builder->profile;
  uint32_t *origins = labels_to_origins(reader->builder, raw, reader->is_ours);
  for (size_t i = 0; origins && i < raw->samples.count && task_tick(reader->task, 1); i++) {
    RawSample sample = raw->samples.items[i];
    for (uint32_t s = 0; s < profile->series.count; s++) {
      const Series *series = &profile->series.items[s];
      const int64_t *values = raw->values.items + i * raw->width + series->first_metric;
      if (profile->series.count == 1 || any_nonzero(values, series->metric_count))
        builder_sample(reader->builder, s, 0, sample.node, origins[sample.labels], values);
    }
  }
  memory_free(origins);
  return task_ok(reader->task);
}

// `callsites` is NULL unless the builder has the stacks already.
static bool read_profile(Input *input, Builder *builder, const Indices *callsites) {
  RawProfile raw = {.known_callsites = callsites};
  Reader reader = {.task = builder->task, .builder = builder, .raw = &raw};
  bool ok = raw_profile_parse(input, builder, &raw) &&
            (raw.strings.count ||
             task_fail(builder->task,
                       "offset %" PRIu64 ": there is no string table, as in a file that is cut off",
                       raw.end_offset)) &&
            read_metrics(&reader) && read_metadata(&reader) &&
            (callsites || read_stacks(&reader)) && read_samples(&reader);
  memory_free(reader.symbols.items);
  raw_profile_free(&raw);
  return ok;
}

static bool pprof_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  return read_profile(input, builder, NULL);
}

const Format PPROF_FORMAT = {"pprof", pprof_probe, pprof_read};

Profile *pprof_reread(Task *task, Text bytes, Profile *written, const Indices *callsites) {
  Builder builder;
  Input *input = builder_start(&builder, task) ? input_open_memory(task, bytes) : NULL;
  Profile *profile = NULL;
  if (input) {
    profile_swap_stacks(builder.profile, written);
    builder.profile->format = builder_string(&builder, text_of(PPROF_FORMAT.name));
    builder.is_checked = true;
    if (read_profile(input, &builder, callsites)) profile = builder_finish(&builder);
  }
  input_close(input);
  builder_free(&builder);
  return profile;
}
