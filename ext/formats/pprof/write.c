// The pprof writer. Everything is numbered at its first use, so only what samples use is written.
#include "formats/pprof/comments.h"
#include "formats/pprof/reread.h"
#include "formats/pprof/schema.h"
#include "formats/writers.h"
#include "io/protobuf.h"
#include "model/transform.h"

// Rows of a table in order of first use. A zeroed `ids` entry is unused; ids count from 1.
typedef struct {
  uint32_t *ids;
  Indices rows;
} Numbering;

typedef struct {
  size_t start, size;
} Span;

typedef struct {
  Task *task;
  const Profile *profile;
  Buffer *out;
  Buffer message; // the part of a message whose size must be known first
  Pool strings;   // an id is the index in the string table, after its empty string
  Numbering locations, mappings;
  bool *mapping_has_names;
  Pool function_ids; // by name, file and start line
  VECTOR(Symbol) functions;

  Buffer labels;              // the encoded labels of each origin
  Span *label_spans;          // by origin; empty until used
  Indices path;               // the callsites of this sample that no earlier one had, leaf first
  uint32_t *stack_bytes;      // by callsite: the size of its encoded stack; 0 until written
  Indices *written_callsites; // by sample, if not NULL
  size_t stack_end;           // where in `out` the last sample's stack ends
} Writer;

static inline uint32_t numbering_id(Task *task, Numbering *numbering, uint32_t row) {
  if (!numbering->ids[row] && VECTOR_PUSH(task, &numbering->rows, row))
    numbering->ids[row] = (uint32_t)numbering->rows.count;
  return numbering->ids[row];
}

static uint32_t text_index(Writer *writer, Text text) {
  return pool_intern(writer->task, &writer->strings, text);
}

static uint32_t string_index(Writer *writer, StringId id) {
  return text_index(writer, profile_text(writer->profile, id));
}

static void put_string_label(Writer *writer, Text name, StringId value) {
  if (!value) return;
  uint64_t label[LABEL_FIELDS] = {[LABEL_KEY] = text_index(writer, name)};
  label[LABEL_STRING] = string_index(writer, value);
  proto_put_numbers(&writer->labels, SAMPLE_LABEL, label, LABEL_FIELDS);
}

static void put_number_label(Writer *writer, Text name, int64_t value) {
  if (value == NO_NUMBER) return;
  uint64_t label[LABEL_FIELDS] = {
      [LABEL_KEY] = text_index(writer, name), [LABEL_NUMBER] = (uint64_t)value};
  // pprof takes a zero without a unit for no label at all.
  if (!value) label[LABEL_UNIT] = label[LABEL_KEY];
  proto_put_numbers(&writer->labels, SAMPLE_LABEL, label, LABEL_FIELDS);
}

// pprof's views of object sizes need `bytes` as a number.
static void put_label(Writer *writer, Label label) {
  Text name = profile_text(writer->profile, label.name);
  Text value = profile_text(writer->profile, label.value);
  int64_t size = 0;
  if (text_equals(name, TEXT("bytes")) && value.size && value.data[0] > '0' &&
      text_to_integer(value, &size))
    put_number_label(writer, name, size);
  else
    put_string_label(writer, name, label.value);
}

static Text origin_labels(Writer *writer, uint32_t index) {
  const Profile *profile = writer->profile;
  Span *span = &writer->label_spans[index];
  if (index && !span->size) {
    Origin origin = profile->origins.items[index];
    Thread thread = profile->threads.items[origin.thread];
    Process process = profile->processes.items[thread.process];
    span->start = writer->labels.size;
    put_number_label(writer, TEXT(PID_LABEL), process.pid);
    put_string_label(writer, TEXT(PROCESS_LABEL), process.name);
    put_number_label(writer, TEXT(TID_LABEL), thread.tid);
    put_string_label(writer, TEXT(THREAD_LABEL), thread.name);
    for (size_t i = 0; i < profile_label_count(profile, origin.labels); i++)
      put_label(writer, profile_label(profile, origin.labels, i));
    span->size = writer->labels.size - span->start;
  }
  return text_head(text_from(buffer_text(&writer->labels), span->start), span->size);
}

// Fills writer->path, and returns the size of the stack's root side, which it shares with the last
// sample. In tree order, an ancestor that any earlier sample had is also one of the last's.
static uint32_t trace_new_callsites(Writer *writer, uint32_t leaf) {
  const Trie *tree = &writer->profile->callsites;
  Indices *path = &writer->path;
  uint32_t node = leaf;
  path->count = 0;
  for (; node != NONE && !writer->stack_bytes[node]; node = tree->parent[node])
    if (!VECTOR_PUSH(writer->task, path, node)) return 0;
  uint32_t shared = node == NONE ? 0 : writer->stack_bytes[node], size = shared;
  for (size_t i = path->count; i--;) {
    uint32_t id = numbering_id(writer->task, &writer->locations, tree->key[path->items[i]]);
    size += (uint32_t)proto_varint_size(id);
    writer->stack_bytes[path->items[i]] = size;
    path->items[i] = id;
  }
  return shared;
}

// A row of a series, with what finding its stack's bytes needs.
typedef struct {
  uint32_t series, row, callsite, origin;
} SampleRow;

static void put_sample(Writer *writer, SampleRow row) {
  const Profile *profile = writer->profile;
  Buffer *out = writer->out, *packed = &writer->message;
  packed->size = 0;
  for (const Metric *metric = profile->metrics.items;
       metric < profile->metrics.items + profile->metrics.count; metric++)
    proto_put_varint(packed,
                     metric->series == row.series ? (uint64_t)metric_value(metric, row.row) : 0);
  Text labels = origin_labels(writer, row.origin);
  size_t shared = trace_new_callsites(writer, row.callsite);
  size_t stack = writer->stack_bytes[row.callsite];
  size_t size = 1 + proto_varint_size(stack) + stack + 1 + proto_varint_size(packed->size) +
                packed->size + labels.size;
  char *at = buffer_reserve(out, 1 + MOST_VARINT_BYTES + size);
  if (!at || !task_tick(writer->task, 1 + size / 16)) return;
  *at++ = BYTES_TAG(PROFILE_SAMPLE);
  at = proto_encode_varint(at, size);
  *at++ = BYTES_TAG(SAMPLE_LOCATION_ID);
  at = proto_encode_varint(at, stack);
  for (size_t i = 0; i < writer->path.count; i++)
    at = proto_encode_varint(at, writer->path.items[i]);
  memcpy(at, out->data + writer->stack_end - shared, shared);
  out->size = writer->stack_end = (size_t)(at - out->data) + shared;
  proto_put_bytes(out, SAMPLE_VALUE, buffer_text(packed));
  buffer_append(out, labels);
}

// The rows of all series in the call tree's order, depth first. It is a counting sort: each subtree
// gets a run of places, its children's first and then its own.
static SampleRow *rows_in_tree_order(Task *task, const Profile *profile, size_t *count) {
  const Trie *tree = &profile->callsites;
  const Series *series = profile->series.items;
  for (size_t i = 0; i < profile->series.count; i++) *count += series[i].count;
  SampleRow *rows = NEW_UNSET(task, SampleRow, *count);
  uint32_t *place = NEW(task, uint32_t, tree->count);
  if (rows && place) {
    for (size_t i = 0; i < profile->series.count; i++)
      for (size_t row = 0; row < series[i].count; row++) place[series[i].callsite[row]]++;
    for (size_t node = tree->count; node--;)
      if (tree->parent[node] != NONE) place[tree->parent[node]] += place[node];
    uint32_t next_root = 0;
    for (size_t node = 0; node < tree->count; node++) {
      uint32_t *next = tree->parent[node] == NONE ? &next_root : &place[tree->parent[node]];
      uint32_t size = place[node];
      place[node] = *next;
      *next += size;
    }
    for (uint32_t i = 0; i < profile->series.count; i++)
      for (uint32_t row = 0; row < series[i].count; row++)
        rows[place[series[i].callsite[row]]++] =
            (SampleRow){i, row, series[i].callsite[row], series[i].origin[row]};
  }
  memory_free(place);
  return rows;
}

static bool has_written_every_callsite(const Writer *writer) {
  bool has_all = true;
  for (size_t i = 0; i < writer->profile->callsites.count; i++)
    has_all &= writer->stack_bytes[i] != 0;
  return has_all;
}

static void put_samples(Writer *writer) {
  enum { PREFETCH_DISTANCE = 8 };
  const Trie *tree = &writer->profile->callsites;
  size_t count = 0;
  SampleRow *rows = rows_in_tree_order(writer->task, writer->profile, &count);
  writer->stack_bytes = NEW(writer->task, uint32_t, tree->count);
  for (size_t i = 0; i < count && task_ok(writer->task); i++) {
    // Tree order jumps about in memory. A stack's own callsites mostly lie just before its leaf.
    uint32_t ahead = rows[i + PREFETCH_DISTANCE < count ? i + PREFETCH_DISTANCE : i].callsite;
    __builtin_prefetch(&writer->stack_bytes[ahead]);
    __builtin_prefetch(&tree->parent[ahead]);
    __builtin_prefetch(&tree->key[ahead]);
    put_sample(writer, rows[i]);
  }
  Indices *callsites = writer->written_callsites;
  if (callsites && task_ok(writer->task) && has_written_every_callsite(writer) &&
      VECTOR_RESERVE(writer->task, callsites, count))
    for (size_t i = 0; i < count; i++) callsites->items[callsites->count++] = rows[i].callsite;
  memory_free(rows);
}

static uint32_t function_id(Writer *writer, Symbol symbol) {
  uint32_t key[] = {symbol.name, symbol.source_file, symbol.start_line};
  uint32_t id = pool_intern(writer->task, &writer->function_ids, BYTES_OF(key));
  return id <= writer->functions.count || VECTOR_PUSH(writer->task, &writer->functions, symbol)
             ? id
             : NONE;
}

static void put_location(Writer *writer, uint32_t id, const Frame *frame) {
  const Mapping *mapping = &writer->profile->mappings.items[frame->mapping];
  Buffer *message = &writer->message;
  message->size = 0;
  proto_put_number(message, LOCATION_ID, id);
  if (frame->mapping)
    proto_put_number(message, LOCATION_MAPPING_ID,
                     numbering_id(writer->task, &writer->mappings, frame->mapping));
  if (frame->address)
    proto_put_number(message, LOCATION_ADDRESS,
                     frame->address + mapping->start - mapping->file_offset);
  for (uint32_t i = frame_function_count(frame); i-- && task_tick(writer->task, 1);) {
    Symbol symbol = frame_function(writer->profile, frame, i);
    if (!symbol.name && !frame->symbol_count) break;
    uint64_t line[LINE_FIELDS] = {[LINE_FUNCTION_ID] = function_id(writer, symbol),
                                  [LINE_NUMBER] =
                                      symbol.line == NO_NUMBER ? 0 : (uint64_t)symbol.line,
                                  [LINE_COLUMN] = symbol.column};
    proto_put_numbers(message, LOCATION_LINE, line, LINE_FIELDS);
    writer->mapping_has_names[frame->mapping] = true;
  }
  proto_put_bytes(writer->out, PROFILE_LOCATION, buffer_text(message));
}

static void put_function(Writer *writer, uint32_t id, Symbol symbol) {
  uint64_t function[FUNCTION_FIELDS] = {
      [FUNCTION_ID] = id, [FUNCTION_START_LINE] = symbol.start_line};
  function[FUNCTION_NAME] = string_index(writer, symbol.name);
  function[FUNCTION_FILE_NAME] = string_index(writer, symbol.source_file);
  // pprof demangles a name that equals the system name, and would maim one such as `<module>`.
  Text name = profile_text(writer->profile, symbol.name);
  if (text_starts_with(name, TEXT("_Z")) || text_starts_with(name, TEXT("_R")))
    function[FUNCTION_SYSTEM_NAME] = function[FUNCTION_NAME];
  proto_put_numbers(writer->out, PROFILE_FUNCTION, function, FUNCTION_FIELDS);
}

static void put_mapping(Writer *writer, uint32_t id, uint32_t row) {
  Mapping mapping = writer->profile->mappings.items[row];
  uint64_t fields[MAPPING_FIELDS] = {[MAPPING_ID] = id,
                                     [MAPPING_START] = mapping.start,
                                     [MAPPING_LIMIT] = mapping.end,
                                     [MAPPING_FILE_OFFSET] = mapping.file_offset,
                                     [MAPPING_HAS_FUNCTIONS] = writer->mapping_has_names[row]};
  fields[MAPPING_FILE_NAME] = string_index(writer, mapping.name);
  fields[MAPPING_BUILD_ID] = string_index(writer, mapping.build_id);
  proto_put_numbers(writer->out, PROFILE_MAPPING, fields, MAPPING_FIELDS);
}

// Go's tools refuse to compare or merge profiles whose period types differ.
static void put_header_fields(Writer *writer) {
  for (size_t i = 0; i < COUNT_OF(HEADER_FIELDS); i++) {
    Text value = profile_metadata(writer->profile, text_of(HEADER_FIELDS[i].key));
    int64_t number = 0;
    if (value.size && HEADER_FIELDS[i].is_string) number = text_index(writer, value);
    if (HEADER_FIELDS[i].is_string || text_to_integer(value, &number))
      proto_put_number(writer->out, HEADER_FIELDS[i].field, (uint64_t)number);
  }
  Text both = profile_metadata(writer->profile, TEXT("period_type")), unit = text_file_name(both);
  if (unit.size >= both.size) return;
  uint64_t type[VALUE_TYPE_FIELDS] = {0};
  type[VALUE_TYPE_NAME] = text_index(writer, text_head(both, both.size - unit.size - 1));
  type[VALUE_TYPE_UNIT] = text_index(writer, unit);
  proto_put_numbers(writer->out, PROFILE_PERIOD_TYPE, type, VALUE_TYPE_FIELDS);
}

static void put_header(Writer *writer) {
  const Profile *profile = writer->profile;
  comments_compose(writer->task, profile, &writer->strings);
  size_t comment_limit = pool_id_limit(&writer->strings);
  uint64_t default_name = 0;
  for (uint32_t i = 0; i < profile->metrics.count; i++) {
    uint64_t type[VALUE_TYPE_FIELDS] = {0};
    type[VALUE_TYPE_NAME] = string_index(writer, profile->metrics.items[i].name);
    type[VALUE_TYPE_UNIT] = string_index(writer, profile->metrics.items[i].unit);
    proto_put_numbers(writer->out, PROFILE_SAMPLE_TYPE, type, VALUE_TYPE_FIELDS);
    if (i == profile->default_metric) default_name = type[VALUE_TYPE_NAME];
  }
  proto_put_number(writer->out, PROFILE_DEFAULT_SAMPLE_TYPE, default_name);
  for (size_t i = 1; i < comment_limit; i++) proto_put_number(writer->out, PROFILE_COMMENT, i);
  put_header_fields(writer);
}

// The strings come last and all are used, so a BLOB that is cut off anywhere fails to read.
static void put_tables(Writer *writer) {
  Task *task = writer->task;
  const Indices *frames = &writer->locations.rows, *mappings = &writer->mappings.rows;
  for (uint32_t i = 0; i < frames->count && task_tick(task, 1); i++)
    put_location(writer, i + 1, &writer->profile->frames.items[frames->items[i]]);
  for (uint32_t i = 0; i < writer->functions.count && task_tick(task, 1); i++)
    put_function(writer, i + 1, writer->functions.items[i]);
  for (uint32_t i = 0; i < mappings->count && task_tick(task, 1); i++)
    put_mapping(writer, i + 1, mappings->items[i]);
  for (StringId id = 0; id < pool_id_limit(&writer->strings) && task_tick(task, 1); id++)
    proto_put_bytes(writer->out, PROFILE_STRING, pool_text(&writer->strings, id));
}

static void writer_free(Writer *writer) {
  buffer_free(&writer->message);
  pool_free(&writer->strings);
  memory_free(writer->locations.ids);
  memory_free(writer->locations.rows.items);
  memory_free(writer->mappings.ids);
  memory_free(writer->mappings.rows.items);
  memory_free(writer->mapping_has_names);
  pool_free(&writer->function_ids);
  memory_free(writer->functions.items);
  buffer_free(&writer->labels);
  memory_free(writer->label_spans);
  memory_free(writer->path.items);
  memory_free(writer->stack_bytes);
}

// Whether no two rows would be one sample of pprof, which has neither times nor CPUs.
static bool is_summed_for_pprof(const Profile *profile) {
  for (size_t i = 0; i < profile->series.count; i++)
    if (!profile->series.items[i].is_summed) return false;
  for (size_t i = 0; i < profile->origins.count; i++)
    if (profile->origins.items[i].cpu != NO_NUMBER) return false;
  return true;
}

bool pprof_write_summed(const Profile *profile, Buffer *out, Indices *written_callsites) {
  Task *task = out->task;
  Writer writer = {.task = task,
                   .profile = profile,
                   .out = out,
                   .written_callsites = written_callsites,
                   .message = {.task = task},
                   .locations = {.ids = NEW(task, uint32_t, profile->frames.count)},
                   .mappings = {.ids = NEW(task, uint32_t, profile->mappings.count)},
                   .mapping_has_names = NEW(task, bool, profile->mappings.count),
                   .labels = {.task = task},
                   .label_spans = NEW(task, Span, profile->origins.count)};
  if (task_ok(task)) put_header(&writer);
  if (task_ok(task)) put_samples(&writer);
  if (task_ok(task)) put_tables(&writer);
  writer_free(&writer);
  return task_ok(task);
}

bool pprof_write(const Profile *profile, Buffer *out) {
  if (is_summed_for_pprof(profile)) return pprof_write_summed(profile, out, NULL);
  Profile *summed = profile_forgetting(out->task, profile, FORGET_FOR_PPROF);
  if (summed) pprof_write_summed(summed, out, NULL);
  profile_free(summed);
  return task_ok(out->task);
}
