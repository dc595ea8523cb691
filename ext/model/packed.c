// A packed profile is a header and then the profile's tables, each as columns (io/columns.h).
//
//   header | series | metrics | each series' samples | origins ... | callsites ... | notes |
//   strings
//
// A table comes before those that it refers to, so that the writer can number their rows as it
// meets them. TABLES below describes the columns once, for the writer and the reader alike.
#include "model/packed.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "base/sort.h"
#include "io/columns.h"
#include "io/fields.h"
#include "model/metrics.h"

#define SIGNATURE TEXT("\x89\x46GP\r\n\x1a\n")

// ---- The layout.

// clang-format off
typedef enum {
  SERIES, METRICS, ORIGINS, THREADS, PROCESSES, LABEL_SETS, LABELS, CALLSITES, FRAMES, SYMBOLS,
  MAPPINGS, NOTES, PROBLEMS, METADATA, STRINGS, TABLE_COUNT, NO_TABLE = TABLE_COUNT
} Table;
// clang-format on

// Offsets in the header. The checksum covers everything from the row counts on.
enum {
  AT_VERSION = 8,
  AT_SIZE = 12,
  AT_CHECKSUM = 16,
  AT_ROW_COUNTS = 32,
  HEADER_BYTES = AT_ROW_COUNTS + 4 * TABLE_COUNT
};

// Rows that the model has in another shape.
enum { IS_TIMED = 1, IS_HEAP = 2 };
typedef struct {
  uint32_t flags, metric_count, row_count;
} SeriesRow;

typedef struct {
  StringId format;
  uint32_t default_metric;
  int64_t lost_samples, problem_count, skipped_count;
  Problem first_skipped;
} NotesRow;

typedef struct {
  size_t offset, size; // of the field in its row; a size of 0 ends the list
  Coding coding;
  Table target; // the table whose row it names
} Field;

#define FIELD(Row, field, coding, target)                                                          \
  { offsetof(Row, field), sizeof(((Row *)0)->field), coding, target }
#define NUMBER(Row, field) FIELD(Row, field, CODING_PLAIN, NO_TABLE)
#define OPTIONAL(Row, field) FIELD(Row, field, CODING_OPTIONAL, NO_TABLE)
#define INDEX(Row, field, target) FIELD(Row, field, CODING_FIRST_USE, target)
#define STRING(Row, field) INDEX(Row, field, STRINGS)

typedef struct {
  const char *name;
  size_t row_size;
  bool has_blank_row; // row 0, about which nothing is known, is not written
  Field fields[8];
} TableLayout;

// The callsites, and the sizes of label sets and strings, are coded by hand below.
static const TableLayout TABLES[TABLE_COUNT] = {
    [SERIES] = {"series", sizeof(SeriesRow),
                .fields = {NUMBER(SeriesRow, flags), NUMBER(SeriesRow, metric_count),
                           NUMBER(SeriesRow, row_count)}},
    [METRICS] = {"metrics", sizeof(Metric),
                 .fields = {STRING(Metric, name), STRING(Metric, unit), NUMBER(Metric, decimals)}},
    [ORIGINS] = {"origins",
                 sizeof(Origin),
                 true,
                 {OPTIONAL(Origin, cpu), INDEX(Origin, thread, THREADS),
                  INDEX(Origin, labels, LABEL_SETS)}},
    [THREADS] = {"threads",
                 sizeof(Thread),
                 true,
                 {OPTIONAL(Thread, tid), INDEX(Thread, process, PROCESSES), STRING(Thread, name)}},
    [PROCESSES] = {"processes",
                   sizeof(Process),
                   true,
                   {OPTIONAL(Process, pid), STRING(Process, name)}},
    [LABEL_SETS] = {"label sets", sizeof(Text), .has_blank_row = true},
    [LABELS] = {"labels", sizeof(Label), .fields = {STRING(Label, name), STRING(Label, value)}},
    [CALLSITES] = {"callsites", .row_size = 2 * sizeof(uint32_t)},
    [FRAMES] = {"frames", sizeof(Frame),
                .fields = {STRING(Frame, name), STRING(Frame, deobfuscated_name),
                           INDEX(Frame, mapping, MAPPINGS), NUMBER(Frame, address),
                           NUMBER(Frame, symbol_count)}},
    [SYMBOLS] = {"symbols", sizeof(Symbol),
                 .fields = {STRING(Symbol, name), STRING(Symbol, source_file),
                            OPTIONAL(Symbol, line)}},
    [MAPPINGS] = {"mappings",
                  sizeof(Mapping),
                  true,
                  {STRING(Mapping, name), STRING(Mapping, build_id), NUMBER(Mapping, start),
                   NUMBER(Mapping, end), NUMBER(Mapping, file_offset)}},
    [NOTES] = {"notes", sizeof(NotesRow),
               .fields = {STRING(NotesRow, format), NUMBER(NotesRow, default_metric),
                          NUMBER(NotesRow, lost_samples), NUMBER(NotesRow, problem_count),
                          NUMBER(NotesRow, skipped_count), OPTIONAL(NotesRow, first_skipped.line),
                          STRING(NotesRow, first_skipped.reason)}},
    [PROBLEMS] = {"problems", sizeof(Problem),
                  .fields = {OPTIONAL(Problem, line), STRING(Problem, reason)}},
    [METADATA] = {"metadata", sizeof(Label), .fields = {STRING(Label, name), STRING(Label, value)}},
    [STRINGS] = {"strings", sizeof(Text), .has_blank_row = true},
};

bool packed_has_signature(Text bytes) {
  return text_starts_with(bytes, text_head(SIGNATURE, PACKED_SIGNATURE_BYTES));
}

Text packed_identity(Text bytes) {
  bool has_header = bytes.size >= HEADER_BYTES && text_starts_with(bytes, SIGNATURE) &&
                    fields_u32(&(Fields){text_from(bytes, AT_SIZE), false}) == bytes.size;
  return text_head(bytes, has_header ? AT_ROW_COUNTS : 0);
}

static void put_little_endian(char *into, uint64_t number, size_t size) {
  for (size_t i = 0; i < size; i++) into[i] = (char)(number >> 8 * i);
}

static Digest checksum_of(Text bytes) { return digest_of(text_from(bytes, AT_ROW_COUNTS), 0); }

void packed_seal(char *bytes, size_t size) {
  if (size < HEADER_BYTES) return;
  Digest checksum = checksum_of((Text){bytes, size});
  put_little_endian(bytes + AT_SIZE, size, 4);
  put_little_endian(bytes + AT_CHECKSUM, checksum.low, 8);
  put_little_endian(bytes + AT_CHECKSUM + 8, checksum.high, 8);
}

// A few bytes can claim any number of equal rows, so what they unpack to is limited as for
// compressed files. The writer counts alike, and never writes what could not be read.
static bool check_expansion(Task *task, size_t packed_size, uint64_t unpacked_size) {
  return unpacked_size <= LIMIT_EXPANSION_BYTES + (uint64_t)packed_size * LIMIT_EXPANSION_RATIO ||
         task_fail(task,
                   "the packed profile expands past the limit of %" PRIu64
                   " MiB plus %d times its size",
                   LIMIT_EXPANSION_BYTES >> 20, LIMIT_EXPANSION_RATIO);
}

static uint64_t size_of_samples(SeriesRow row) {
  return (uint64_t)row.row_count * sizeof(int64_t) *
         (1 + (row.flags & IS_TIMED) + (uint64_t)row.metric_count);
}

// ---- Writing.

// The rows of a table in the order in which they are written.
typedef struct {
  uint32_t *position; // by row of the profile; NONE until it is used
  Indices rows;
} Numbering;

typedef struct {
  Task *task;
  const Profile *profile;
  Buffer *out;
  ColumnCoder coder;
  Numbering numberings[TABLE_COUNT];
  size_t row_counts[TABLE_COUNT];
  uint64_t unpacked_size;
  Numbers column;
} Packer;

static inline uint32_t position_of(Packer *packer, Table table, uint32_t row) {
  Numbering *numbering = &packer->numberings[table];
  if (numbering->position[row] == NONE && VECTOR_PUSH(packer->task, &numbering->rows, row))
    numbering->position[row] = (uint32_t)numbering->rows.count - 1;
  return numbering->position[row];
}

static void start_numbering(Packer *packer, Table table, size_t count) {
  packer->numberings[table].position = memory_nones(packer->task, count);
  if (task_ok(packer->task) && TABLES[table].has_blank_row) position_of(packer, table, 0);
}

static void count_rows(Packer *packer, Table table, size_t count) {
  packer->row_counts[table] = count;
  packer->unpacked_size += (uint64_t)count * TABLES[table].row_size;
}

// `rows` are indices of `items`, or NULL for the first `count`.
static void put_rows(Packer *packer, Table table, const void *items, const uint32_t *rows,
                     size_t count) {
  count_rows(packer, table, count);
  if (!VECTOR_RESERVE(packer->task, &packer->column, count)) return;
  int64_t *column = packer->column.items;
  for (const Field *field = TABLES[table].fields; field->size && task_ok(packer->task); field++) {
    for (size_t i = 0; i < count; i++) {
      const char *at =
          (const char *)items + (rows ? rows[i] : i) * TABLES[table].row_size + field->offset;
      if (field->target != NO_TABLE)
        column[i] = position_of(packer, field->target, *(const uint32_t *)at);
      else
        column[i] = field->size == sizeof(uint32_t) ? *(const uint32_t *)at : *(const int64_t *)at;
    }
    column_write(packer->out, &packer->coder, field->coding, INTEGERS(column, count));
  }
}

// The rows of the table that earlier columns have named, less the blank one.
static Indices used_rows(const Packer *packer, Table table) {
  Indices rows = packer->numberings[table].rows;
  bool skips = TABLES[table].has_blank_row && rows.count;
  return (Indices){.items = skips ? rows.items + 1 : rows.items, .count = rows.count - skips};
}

static void put_used_rows(Packer *packer, Table table, const void *items) {
  Indices rows = used_rows(packer, table);
  put_rows(packer, table, items, rows.items, rows.count);
}

// A long column of indices. Mostly they are in order of first use already, and need no copy.
static void put_indices(Packer *packer, Table target, uint32_t *indices, size_t count) {
  size_t same = 0;
  if (!task_ok(packer->task)) return;
  while (same < count && position_of(packer, target, indices[same]) == indices[same]) same++;
  uint32_t *copy = same < count ? NEW_UNSET(packer->task, uint32_t, count) : NULL;
  for (size_t i = 0; copy && i < count; i++) copy[i] = position_of(packer, target, indices[i]);
  if (copy) indices = copy;
  column_write(packer->out, &packer->coder, CODING_FIRST_USE, INTEGERS(indices, count));
  memory_free(copy);
}

static void put_samples(Packer *packer, const Series *series) {
  size_t ascending = 1;
  while (ascending < series->count &&
         series->callsite[ascending - 1] <= series->callsite[ascending])
    ascending++;
  if (series->is_timed)
    column_write(packer->out, &packer->coder, CODING_DELTA, INTEGERS(series->ts, series->count));
  column_write(packer->out, &packer->coder, ascending < series->count ? CODING_PLAIN : CODING_DELTA,
               INTEGERS(series->callsite, series->count));
  put_indices(packer, ORIGINS, series->origin, series->count);
  for (uint32_t i = 0; i < series->metric_count; i++) {
    int64_t *values = packer->profile->metrics.items[series->first_metric + i].values;
    if (values)
      column_write(packer->out, &packer->coder, CODING_PLAIN, INTEGERS(values, series->count));
    else
      column_write_constant(packer->out, 1, series->count);
  }
}

static void put_series(Packer *packer) {
  const Profile *profile = packer->profile;
  SeriesRow *rows = NEW_UNSET(packer->task, SeriesRow, profile->series.count);
  if (!rows) return;
  for (size_t i = 0; i < profile->series.count; i++) {
    const Series *series = &profile->series.items[i];
    rows[i] = (SeriesRow){(series->is_timed ? IS_TIMED : 0) | (series->is_heap ? IS_HEAP : 0),
                          series->metric_count, (uint32_t)series->count};
    packer->unpacked_size += size_of_samples(rows[i]);
  }
  put_rows(packer, SERIES, rows, NULL, profile->series.count);
  memory_free(rows);
  put_rows(packer, METRICS, profile->metrics.items, NULL, profile->metrics.count);
  for (size_t i = 0; i < profile->series.count; i++) put_samples(packer, &profile->series.items[i]);
}

// Writes the size of each used entry of a pool in units of `unit`, and joins their bytes.
static void put_sizes(Packer *packer, Table table, const Pool *pool, size_t unit, Buffer *joined) {
  Indices ids = used_rows(packer, table);
  count_rows(packer, table, ids.count);
  if (!VECTOR_RESERVE(packer->task, &packer->column, ids.count)) return;
  for (size_t i = 0; i < ids.count && task_tick(packer->task, 1); i++) {
    Text entry = pool_text(pool, ids.items[i]);
    packer->column.items[i] = (int64_t)(entry.size / unit);
    buffer_append(joined, entry);
  }
  column_write(packer->out, &packer->coder, CODING_PLAIN,
               INTEGERS(packer->column.items, ids.count));
}

static void put_origins(Packer *packer) {
  const Profile *profile = packer->profile;
  // Processes keep their places, which are what experimental_flamegraph's upids stand for.
  for (uint32_t i = 0; i < profile->processes.count; i++) position_of(packer, PROCESSES, i);
  put_used_rows(packer, ORIGINS, profile->origins.items);
  put_used_rows(packer, THREADS, profile->threads.items);
  put_used_rows(packer, PROCESSES, profile->processes.items);
  Buffer labels = {.task = packer->task};
  put_sizes(packer, LABEL_SETS, &profile->label_sets, sizeof(Label), &labels);
  put_rows(packer, LABELS, labels.data, NULL, labels.size / sizeof(Label));
  buffer_free(&labels);
}

static void put_stacks(Packer *packer) {
  const Profile *profile = packer->profile;
  const Trie *callsites = &profile->callsites;
  count_rows(packer, CALLSITES, callsites->count);
  uint32_t *distances = NEW_UNSET(packer->task, uint32_t, callsites->count);
  for (uint32_t i = 0; distances && i < callsites->count; i++)
    distances[i] = callsites->parent[i] == NONE ? 0 : i - callsites->parent[i];
  column_write(packer->out, &packer->coder, CODING_PLAIN, INTEGERS(distances, callsites->count));
  memory_free(distances);
  put_indices(packer, FRAMES, callsites->key, callsites->count);
  put_used_rows(packer, FRAMES, profile->frames.items);

  Indices frames = used_rows(packer, FRAMES), symbols = {0};
  for (size_t i = 0; i < frames.count && task_tick(packer->task, 1); i++) {
    const Frame *frame = &profile->frames.items[frames.items[i]];
    for (uint32_t index = 0; index < frame->symbol_count; index++)
      if (!VECTOR_PUSH(packer->task, &symbols, frame->first_symbol + index)) break;
  }
  put_rows(packer, SYMBOLS, profile->symbols.items, symbols.items, symbols.count);
  VECTOR_FREE(&symbols);
  put_used_rows(packer, MAPPINGS, profile->mappings.items);
}

static void put_notes_and_strings(Packer *packer) {
  const Profile *profile = packer->profile;
  NotesRow notes = {profile->format,        profile->default_metric, profile->lost_samples,
                    profile->problem_count, profile->skipped_count,  profile->first_skipped};
  if (!notes.first_skipped.reason) notes.first_skipped.line = NO_NUMBER;
  put_rows(packer, NOTES, &notes, NULL, 1);
  put_rows(packer, PROBLEMS, profile->problems.items, NULL, profile->problems.count);
  put_rows(packer, METADATA, profile->metadata.items, NULL, profile->metadata.count);
  Buffer text = {.task = packer->task};
  put_sizes(packer, STRINGS, &profile->strings, 1, &text);
  packer->unpacked_size += text.size;
  column_write_text(packer->out, &packer->coder, buffer_text(&text));
  buffer_free(&text);
}

bool profile_pack(const Profile *profile, Buffer *out, bool *is_same) {
  Task *task = out->task;
  Packer packer = {.task = task, .profile = profile, .out = out};
  start_numbering(&packer, ORIGINS, profile->origins.count);
  start_numbering(&packer, THREADS, profile->threads.count);
  start_numbering(&packer, PROCESSES, profile->processes.count);
  start_numbering(&packer, LABEL_SETS, pool_id_limit(&profile->label_sets));
  start_numbering(&packer, FRAMES, profile->frames.count);
  start_numbering(&packer, MAPPINGS, profile->mappings.count);
  start_numbering(&packer, STRINGS, pool_id_limit(&profile->strings));
  size_t start = out->size;
  buffer_append(out, (Text){(char[HEADER_BYTES]){0}, HEADER_BYTES});
  void (*const steps[])(Packer *) = {put_series, put_origins, put_stacks, put_notes_and_strings};
  for (size_t i = 0; i < COUNT_OF(steps) && task_ok(task); i++) steps[i](&packer);

  if (task_ok(task) && check_expansion(task, out->size - start, packer.unpacked_size)) {
    char *header = memcpy(out->data + start, SIGNATURE.data, SIGNATURE.size);
    put_little_endian(header + AT_VERSION, PACKED_VERSION, 4);
    for (Table table = SERIES; table < TABLE_COUNT; table++)
      put_little_endian(header + AT_ROW_COUNTS + 4 * (size_t)table, packer.row_counts[table], 4);
    packed_seal(header, out->size - start);
  }
  // Origins and labels that no sample has still decide which selections are an error.
  if (is_same)
    *is_same = packer.row_counts[ORIGINS] + 1 == profile->origins.count &&
               packer.row_counts[LABEL_SETS] + 1 == pool_id_limit(&profile->label_sets);
  for (Table table = SERIES; table < TABLE_COUNT; table++) {
    memory_free(packer.numberings[table].position);
    memory_free(packer.numberings[table].rows.items);
  }
  memory_free(packer.column.items);
  column_coder_free(&packer.coder);
  return task_ok(task);
}

// ---- Reading.

typedef struct {
  Task *task;
  Profile *profile;
  size_t packed_size;
  Text rest;
  ColumnCoder coder;
  size_t row_counts[TABLE_COUNT]; // as written: without blank rows
  uint64_t unpacked_size;
  const char *place; // for errors
} Unpacker;

static bool reserve_expansion(Unpacker *unpacker, uint64_t size) {
  unpacker->unpacked_size += size;
  return check_expansion(unpacker->task, unpacker->packed_size, unpacker->unpacked_size);
}

static bool read_header(Unpacker *unpacker, Text bytes) {
  Task *task = unpacker->task;
  Fields header = {bytes, false};
  bool has_signature = text_equals(fields_bytes(&header, SIGNATURE.size), SIGNATURE);
  uint32_t version = fields_u32(&header), size = fields_u32(&header);
  if (!header.overran && !has_signature)
    return task_fail(task, "the signature is damaged, as after a transfer as text");
  if (version > PACKED_VERSION)
    return task_fail(task,
                     "a newer sqlite-flamegraph packed this profile, in format %" PRIu32
                     "; this one reads up to %d, so upgrade it",
                     version, PACKED_VERSION);
  if (header.overran) return task_fail(task, "it is cut off after %zu bytes", bytes.size);
  if (bytes.size < size)
    return task_fail(task, "it is cut off after %zu of %" PRIu32 " bytes", bytes.size, size);
  if (bytes.size > size)
    return task_fail(task, "its header gives %" PRIu32 " bytes, and there are %zu", size,
                     bytes.size);
  uint64_t low = fields_u64(&header), high = fields_u64(&header);
  for (Table table = SERIES; table < TABLE_COUNT; table++)
    unpacker->row_counts[table] = fields_u32(&header);
  if (header.overran || !version) return task_fail(task, "the header is damaged");
  Digest checksum = checksum_of(bytes);
  if (checksum.low != low || checksum.high != high)
    return task_fail(task, "it is damaged: the checksum does not match");
  unpacker->rest = header.rest;
  return true;
}

static bool check_row_counts(Unpacker *unpacker) {
  const size_t *counts = unpacker->row_counts;
  for (Table table = SERIES; table < TABLE_COUNT; table++)
    if (counts[table] >= NONE / 2 || !column_may_fit(unpacker->rest, counts[table]) ||
        !reserve_expansion(unpacker, (uint64_t)counts[table] * TABLES[table].row_size))
      return task_fail(unpacker->task, "too many %s", TABLES[table].name);
  return (counts[SERIES] && counts[SERIES] <= counts[METRICS] && counts[METRICS] <= LIMIT_METRICS &&
          counts[NOTES] == 1 && counts[PROBLEMS] <= LIMIT_LISTED_PROBLEMS &&
          counts[METADATA] <= LIMIT_METADATA_KEYS) ||
         task_fail(unpacker->task, "a table has an impossible number of rows");
}

static bool read_column(Unpacker *unpacker, uint64_t limit, Integers integers) {
  return column_read(unpacker->task, &unpacker->rest, &unpacker->coder, limit, integers);
}

// A column of 32-bit numbers that name rows of `target`, or for NO_TABLE nothing.
static bool read_indices(Unpacker *unpacker, Table target, Integers integers) {
  uint64_t limit =
      target == NO_TABLE ? NONE : unpacker->row_counts[target] + TABLES[target].has_blank_row;
  if (!limit && integers.count)
    return task_fail(unpacker->task, "there are no %s", TABLES[target].name);
  return read_column(unpacker, limit, integers);
}

// Fills `items`, which has room for the table's rows.
static bool read_rows(Unpacker *unpacker, Table table, void *items) {
  unpacker->place = TABLES[table].name;
  size_t count = unpacker->row_counts[table];
  for (const Field *field = TABLES[table].fields; count && field->size && task_ok(unpacker->task);
       field++) {
    Integers integers = {(char *)items + field->offset, count, field->size, TABLES[table].row_size};
    if (field->size == sizeof(uint32_t))
      read_indices(unpacker, field->target, integers);
    else
      read_column(unpacker, 0, integers);
  }
  return task_ok(unpacker->task);
}

// Appends the table's rows to one of the profile's vectors, their other fields zeroed.
static bool append_rows(Unpacker *unpacker, Table table, void *items, size_t *count) {
  size_t added = unpacker->row_counts[table], row_size = TABLES[table].row_size;
  if (!added) return task_ok(unpacker->task);
  char *first = memset((char *)items + *count * row_size, 0, added * row_size);
  *count += added;
  return read_rows(unpacker, table, first);
}

#define READ_INTO(unpacker, table, vector)                                                         \
  (VECTOR_RESERVE((unpacker)->task, vector, (vector)->count + (unpacker)->row_counts[table]) &&    \
   append_rows(unpacker, table, (vector)->items, &(vector)->count))

// Gives the series its metrics.
static bool add_series(Unpacker *unpacker, SeriesRow row, uint32_t first_metric) {
  Task *task = unpacker->task;
  Profile *profile = unpacker->profile;
  if (row.flags > (IS_TIMED | IS_HEAP) || !row.metric_count ||
      row.metric_count > profile->metrics.count - first_metric || row.row_count >= NONE / 2 ||
      !column_may_fit(unpacker->rest, row.row_count))
    return task_fail(task, "a series is impossible");
  for (uint32_t i = first_metric; i < first_metric + row.metric_count; i++) {
    Metric *metric = &profile->metrics.items[i];
    metric->series = (uint32_t)profile->series.count;
    if (metric->decimals > LIMIT_DECIMALS) return task_fail(task, "a metric has too many decimals");
  }
  Series series = {.first_metric = first_metric,
                   .metric_count = row.metric_count,
                   .is_timed = row.flags & IS_TIMED,
                   .is_heap = row.flags & IS_HEAP,
                   .count = row.row_count,
                   .capacity = row.row_count};
  return reserve_expansion(unpacker, size_of_samples(row)) &&
         VECTOR_PUSH(task, &profile->series, series);
}

static bool read_samples(Unpacker *unpacker, Series *series) {
  Task *task = unpacker->task;
  size_t count = series->count;
  if (series->is_timed) {
    series->ts = NEW_UNSET(task, int64_t, count);
    if (read_column(unpacker, 0, INTEGERS(series->ts, count)) && !numbers_ascend(series->ts, count))
      return task_fail(task, "their times do not ascend");
  }
  series->callsite = NEW_UNSET(task, uint32_t, count);
  series->origin = NEW_UNSET(task, uint32_t, count);
  read_indices(unpacker, CALLSITES, INTEGERS(series->callsite, count));
  read_indices(unpacker, ORIGINS, INTEGERS(series->origin, count));
  for (uint32_t i = 0; i < series->metric_count && task_ok(task); i++) {
    if (column_take_constant(&unpacker->rest, 1, count)) continue;
    Metric *metric = &unpacker->profile->metrics.items[series->first_metric + i];
    metric->values = NEW_UNSET(task, int64_t, count);
    read_column(unpacker, 0, INTEGERS(metric->values, count));
  }
  return task_ok(task);
}

static bool read_series(Unpacker *unpacker) {
  Profile *profile = unpacker->profile;
  SeriesRow rows[LIMIT_METRICS] = {0};
  if (!read_rows(unpacker, SERIES, rows) || !READ_INTO(unpacker, METRICS, &profile->metrics))
    return false;
  uint32_t metrics = 0;
  for (size_t i = 0; i < unpacker->row_counts[SERIES]; metrics += rows[i++].metric_count)
    if (!add_series(unpacker, rows[i], metrics)) return false;
  if (metrics != profile->metrics.count) return task_fail(unpacker->task, "one is in no series");
  unpacker->place = "samples";
  for (size_t i = 0; i < profile->series.count; i++)
    if (!read_samples(unpacker, &profile->series.items[i])) return false;
  return true;
}

// The sizes of a pool's entries, for the caller to free, and their sum.
static uint32_t *read_sizes(Unpacker *unpacker, Table table, uint64_t *total) {
  unpacker->place = TABLES[table].name;
  size_t count = unpacker->row_counts[table];
  uint32_t *sizes = NEW_UNSET(unpacker->task, uint32_t, count);
  *total = 0;
  if (read_indices(unpacker, NO_TABLE, INTEGERS(sizes, count)))
    for (size_t i = 0; i < count; i++) *total += sizes[i];
  return sizes;
}

static bool fill_pool(Task *task, Pool *pool, const uint32_t *sizes, size_t count, size_t unit,
                      const char *bytes) {
  if (!task_ok(task) || !VECTOR_RESERVE(task, &pool->entries, count)) return false;
  for (size_t i = 0; i < count && task_tick(task, 1); bytes += sizes[i++] * unit)
    pool_append(task, pool, (Text){bytes, sizes[i] * unit});
  return task_ok(task);
}

static bool read_origins(Unpacker *unpacker) {
  Task *task = unpacker->task;
  Profile *profile = unpacker->profile;
  if (!READ_INTO(unpacker, ORIGINS, &profile->origins) ||
      !READ_INTO(unpacker, THREADS, &profile->threads) ||
      !READ_INTO(unpacker, PROCESSES, &profile->processes))
    return false;
  uint64_t total = 0;
  uint32_t *sizes = read_sizes(unpacker, LABEL_SETS, &total);
  if (total != unpacker->row_counts[LABELS]) task_fail(task, "their sizes do not add up");
  Label *labels = task_ok(task) ? NEW_UNSET(task, Label, total) : NULL;
  if (labels && read_rows(unpacker, LABELS, labels))
    fill_pool(task, &profile->label_sets, sizes, unpacker->row_counts[LABEL_SETS], sizeof *labels,
              (const char *)labels);
  memory_free(labels);
  memory_free(sizes);
  return task_ok(task);
}

static bool read_stacks(Unpacker *unpacker) {
  Task *task = unpacker->task;
  Profile *profile = unpacker->profile;
  size_t count = unpacker->row_counts[CALLSITES];
  unpacker->place = TABLES[CALLSITES].name;
  uint32_t *parent = NEW_UNSET(task, uint32_t, count), *frame = NEW_UNSET(task, uint32_t, count);
  profile->callsites = (Trie){.count = count, .capacity = count, .parent = parent, .key = frame};
  if (!read_indices(unpacker, NO_TABLE, INTEGERS(parent, count))) return false;
  bool is_too_far = false;
  for (uint32_t i = 0; i < count; i++) {
    is_too_far |= parent[i] > i;
    parent[i] = parent[i] ? i - parent[i] : NONE;
  }
  if (is_too_far) return task_fail(task, "a parent lies before the first");
  if (!read_indices(unpacker, FRAMES, INTEGERS(frame, count)) ||
      !READ_INTO(unpacker, FRAMES, &profile->frames))
    return false;
  uint64_t symbols = 0;
  for (size_t i = 0; i < profile->frames.count; i++) {
    profile->frames.items[i].first_symbol = (uint32_t)symbols;
    symbols += profile->frames.items[i].symbol_count;
  }
  if (symbols != unpacker->row_counts[SYMBOLS])
    return task_fail(task, "their symbols do not add up");
  return READ_INTO(unpacker, SYMBOLS, &profile->symbols) &&
         READ_INTO(unpacker, MAPPINGS, &profile->mappings);
}

static bool read_notes(Unpacker *unpacker) {
  Profile *profile = unpacker->profile;
  NotesRow notes = {0};
  if (!read_rows(unpacker, NOTES, &notes)) return false;
  if (notes.default_metric >= profile->metrics.count)
    return task_fail(unpacker->task, "the default metric is missing");
  profile->format = notes.format;
  profile->default_metric = notes.default_metric;
  profile->lost_samples = notes.lost_samples;
  profile->problem_count = notes.problem_count;
  profile->skipped_count = notes.skipped_count;
  profile->first_skipped = notes.first_skipped;
  return READ_INTO(unpacker, PROBLEMS, &profile->problems) &&
         READ_INTO(unpacker, METADATA, &profile->metadata);
}

static bool read_strings(Unpacker *unpacker) {
  Task *task = unpacker->task;
  uint64_t total = 0;
  uint32_t *sizes = read_sizes(unpacker, STRINGS, &total);
  char *text =
      task_ok(task) && reserve_expansion(unpacker, total) ? NEW_UNSET(task, char, total) : NULL;
  if (text && column_read_text(task, &unpacker->rest, &unpacker->coder, text, total))
    fill_pool(task, &unpacker->profile->strings, sizes, unpacker->row_counts[STRINGS], 1, text);
  memory_free(text);
  memory_free(sizes);
  return task_ok(task) && (!unpacker->rest.size || task_fail(task, "more bytes follow them"));
}

// What the rest of the code counts on, and only the strings can tell.
static bool check_names(Unpacker *unpacker) {
  Task *task = unpacker->task;
  const Profile *profile = unpacker->profile;
  unpacker->place = TABLES[LABELS].name;
  if (!profile_check_names(task, profile)) return false;
  for (StringId set = 1; set < pool_id_limit(&profile->label_sets) && task_tick(task, 1); set++)
    for (size_t i = 1; i < profile_label_count(profile, set); i++)
      if (text_compare(profile_text(profile, profile_label(profile, set, i - 1).name),
                       profile_text(profile, profile_label(profile, set, i).name)) > 0)
        return task_fail(task, "a set is not in order");
  unpacker->place = TABLES[METRICS].name;
  for (uint32_t i = 0; i < profile->metrics.count; i++) {
    const Metric *metric = &profile->metrics.items[i];
    const Series *series = &profile->series.items[metric->series];
    if (!metric->name || !metric->unit) return task_fail(task, "one has no name or no unit");
    if (series->is_heap && (metric_heap_role(profile, i) == NOT_HEAP || metric->decimals ||
                            series->metric_count > NOT_HEAP))
      return task_fail(task, "allocations have one that is not theirs");
  }
  return task_ok(task);
}

Profile *profile_unpack(Task *task, Text bytes) {
  Unpacker unpacker = {.task = task, .packed_size = bytes.size, .place = "header"};
  if (!read_header(&unpacker, bytes)) return NULL;
  Profile *profile = unpacker.profile = profile_new(task);
  bool is_whole = profile && check_row_counts(&unpacker) && read_series(&unpacker) &&
                  read_origins(&unpacker) && read_stacks(&unpacker) && read_notes(&unpacker) &&
                  read_strings(&unpacker) && check_names(&unpacker);
  if (!is_whole) task_locate(task, "the %s", unpacker.place);
  column_coder_free(&unpacker.coder);
  if (is_whole && profile_check_stacks(task, profile)) return profile;
  profile_free(profile);
  return NULL;
}
