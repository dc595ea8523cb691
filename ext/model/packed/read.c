// Reads a packed profile, which may come from anywhere: every count and index is checked.
#include "base/bounds.h"
#include "base/sort.h"
#include "io/fields.h"
#include "model/metrics.h"
#include "model/packed/layout.h"

typedef struct {
  Task *task;
  Profile *profile;
  size_t packed_size;
  Text rest;
  Text from_top; // the bytes from there on
  ColumnCoder coder;
  size_t row_counts[TABLE_COUNT]; // as written: without blank rows
  uint64_t unpacked_size;
  const char *place; // for errors
} Unpacker;

static bool reserve_expansion(Unpacker *unpacker, uint64_t size) {
  unpacker->unpacked_size += size;
  return packed_check_expansion(unpacker->task, unpacker->packed_size, unpacker->unpacked_size);
}

static bool read_header(Unpacker *unpacker, Text bytes) {
  Task *task = unpacker->task;
  if (!seal_check(task, (Seal){SIGNATURE, PACKED_VERSION, "packed this profile"}, bytes))
    return false;
  Fields header = {text_from(bytes, SEAL_BYTES), false};
  uint32_t top_offset = fields_u32(&header);
  for (Table table = SERIES; table < TABLE_COUNT; table++)
    unpacker->row_counts[table] = fields_u32(&header);
  if (header.overran || top_offset < HEADER_BYTES || top_offset > bytes.size)
    return task_fail(task, "the header is damaged");
  unpacker->rest = header.rest;
  unpacker->from_top = text_from(bytes, top_offset);
  return true;
}

static bool check_row_counts(Unpacker *unpacker) {
  const size_t *counts = unpacker->row_counts;
  for (Table table = SERIES; table < TABLE_COUNT; table++)
    if (counts[table] >= NONE / 2 || !column_may_fit(unpacker->rest, counts[table]) ||
        !reserve_expansion(unpacker, (uint64_t)counts[table] * PACKED_TABLES[table].row_size))
      return task_fail(unpacker->task, "too many %s", PACKED_TABLES[table].name);
  return (counts[SERIES] && counts[SERIES] <= counts[METRICS] && counts[METRICS] <= LIMIT_METRICS &&
          counts[NOTES] == 1 && counts[TOP] <= 1 && (counts[TOP] || !counts[TOP_FUNCTIONS]) &&
          counts[PROBLEMS] <= LIMIT_LISTED_PROBLEMS && counts[METADATA] <= LIMIT_METADATA_KEYS) ||
         task_fail(unpacker->task, "a table has an impossible number of rows");
}

static bool read_column(Unpacker *unpacker, uint64_t limit, Integers integers) {
  return column_read(unpacker->task, &unpacker->rest, &unpacker->coder, limit, integers);
}

// A column of 32-bit numbers that name rows of `target`, or for NO_TABLE nothing.
static bool read_indices(Unpacker *unpacker, Table target, Integers integers) {
  uint64_t limit = target == NO_TABLE
                       ? NONE
                       : unpacker->row_counts[target] + PACKED_TABLES[target].has_blank_row;
  if (!limit && integers.count)
    return task_fail(unpacker->task, "there are no %s", PACKED_TABLES[target].name);
  return read_column(unpacker, limit, integers);
}

// Fills `items`, which has room for the table's rows.
static bool read_rows(Unpacker *unpacker, Table table, void *items) {
  unpacker->place = PACKED_TABLES[table].name;
  size_t count = unpacker->row_counts[table];
  for (const Field *field = PACKED_TABLES[table].fields;
       count && field->size && task_ok(unpacker->task); field++) {
    Integers integers = {(char *)items + field->offset, count, field->size,
                         PACKED_TABLES[table].row_size, NULL};
    if (field->size == sizeof(uint32_t))
      read_indices(unpacker, field->target, integers);
    else
      read_column(unpacker, 0, integers);
  }
  return task_ok(unpacker->task);
}

// Appends the table's rows to one of the profile's vectors, their other fields zeroed.
static bool append_rows(Unpacker *unpacker, Table table, void *items, size_t *count) {
  size_t added = unpacker->row_counts[table], row_size = PACKED_TABLES[table].row_size;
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
  if ((row.flags > (IS_TIMED | IS_HEAP) && row.flags != (IS_TIMED | HAS_SPANS)) ||
      !row.metric_count || row.metric_count > profile->metrics.count - first_metric ||
      row.row_count >= NONE / 2 || !column_may_fit(unpacker->rest, row.row_count))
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
                   .has_spans = row.flags & HAS_SPANS,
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
  unpacker->place = PACKED_TABLES[table].name;
  size_t count = unpacker->row_counts[table];
  uint32_t *sizes = NEW_UNSET(unpacker->task, uint32_t, count);
  *total = 0;
  if (read_indices(unpacker, NO_TABLE, INTEGERS(sizes, count)))
    for (size_t i = 0; i < count; i++) *total += sizes[i];
  return sizes;
}

// pool_intern where queries tell texts apart by their ids, and else the faster pool_append.
typedef StringId (*AddText)(Task *task, Pool *pool, Text text);

static bool fill_pool(Task *task, Pool *pool, AddText add, const uint32_t *sizes, size_t count,
                      size_t unit, const char *bytes) {
  if (!task_ok(task) || !VECTOR_RESERVE(task, &pool->entries, count)) return false;
  for (size_t i = 0; i < count && task_tick(task, 1); bytes += sizes[i++] * unit)
    if (add(task, pool, (Text){bytes, sizes[i] * unit}) != i + 1)
      task_fail(task, "one is there twice");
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
    fill_pool(task, &profile->label_sets, pool_append, sizes, unpacker->row_counts[LABEL_SETS],
              sizeof *labels, (const char *)labels);
  memory_free(labels);
  memory_free(sizes);
  return task_ok(task);
}

static bool read_stacks(Unpacker *unpacker) {
  Task *task = unpacker->task;
  Profile *profile = unpacker->profile;
  size_t count = unpacker->row_counts[CALLSITES];
  unpacker->place = PACKED_TABLES[CALLSITES].name;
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
  if (notes.lost_samples < 0 || notes.problem_count < 0 || notes.skipped_count < 0)
    return task_fail(unpacker->task, "a count is negative");
  profile->format = notes.format;
  profile->default_metric = notes.default_metric;
  profile->lost_samples = notes.lost_samples;
  profile->problem_count = notes.problem_count;
  profile->skipped_count = notes.skipped_count;
  profile->first_skipped = notes.first_skipped;
  return READ_INTO(unpacker, PROBLEMS, &profile->problems) &&
         READ_INTO(unpacker, METADATA, &profile->metadata);
}

static bool skip_top(Unpacker *unpacker) {
  unpacker->place = PACKED_TABLES[TOP].name;
  if (unpacker->rest.size != unpacker->from_top.size)
    return task_fail(unpacker->task, "it is not where the header says");
  for (Table table = TOP; table <= TOP_CALLS; table++)
    for (const Field *field = PACKED_TABLES[table].fields; field->size; field++)
      column_skip(unpacker->task, &unpacker->rest, unpacker->row_counts[table]);
  return task_ok(unpacker->task);
}

static bool read_strings(Unpacker *unpacker, Pool *strings, AddText add) {
  Task *task = unpacker->task;
  uint64_t total = 0;
  uint32_t *sizes = read_sizes(unpacker, STRINGS, &total);
  char *text =
      task_ok(task) && reserve_expansion(unpacker, total) ? NEW_UNSET(task, char, total) : NULL;
  if (text && column_read_text(task, &unpacker->rest, &unpacker->coder, text, total))
    fill_pool(task, strings, add, sizes, unpacker->row_counts[STRINGS], 1, text);
  memory_free(text);
  memory_free(sizes);
  return task_ok(task) && (!unpacker->rest.size || task_fail(task, "more bytes follow them"));
}

static bool is_printable(Task *task, Text text) {
  Buffer printable = {.task = task};
  buffer_append_printable(&printable, text);
  bool is_same = text_equals(buffer_text(&printable), text);
  buffer_free(&printable);
  return is_same;
}

// What the rest of the code counts on, and only the strings can tell.
static bool check_names(Unpacker *unpacker) {
  Task *task = unpacker->task;
  const Profile *profile = unpacker->profile;
  unpacker->place = PACKED_TABLES[LABELS].name;
  if (!profile_check_names(task, profile)) return false;
  for (StringId set = 1; set < pool_id_limit(&profile->label_sets) && task_tick(task, 1); set++)
    for (size_t i = 1; i < profile_label_count(profile, set); i++)
      if (text_compare(profile_text(profile, profile_label(profile, set, i - 1).name),
                       profile_text(profile, profile_label(profile, set, i).name)) > 0)
        return task_fail(task, "a set is not in order");
  unpacker->place = PACKED_TABLES[METRICS].name;
  for (uint32_t i = 0; i < profile->metrics.count; i++) {
    const Metric *metric = &profile->metrics.items[i];
    if (!metric->name || !metric->unit) return task_fail(task, "one has no name or no unit");
    if (!is_printable(task, profile_text(profile, metric->name)) ||
        !is_printable(task, profile_text(profile, metric->unit)))
      return task_fail(task, "one has a name or a unit that is not printable");
  }
  return task_ok(task);
}

// Either metric may be NULL.
static bool check_allocated(Task *task, const Metric *allocated, const Metric *in_use,
                            size_t count) {
  for (size_t row = 0; allocated && row < count && task_tick(task, 1); row++) {
    int64_t gained = metric_value(allocated, row);
    if (gained < 0 || (in_use && gained < metric_value(in_use, row)))
      return task_fail(task, "more is in use than was allocated");
  }
  return task_ok(task);
}

// An import keeps only a heap's allocations and frees, so its metrics must follow from those.
static bool check_heap(Task *task, const Profile *profile, const Series *series) {
  HeapMetrics metrics;
  heap_metrics_find(profile, series, &metrics);
  const Metric *const *by_role = metrics.by_role;
  uint32_t roles = 0;
  for (HeapRole role = HEAP_SIZE; role < NOT_HEAP; role++) roles += by_role[role] != NULL;
  if (roles != series->metric_count)
    return task_fail(task, "allocations have one that is not theirs");
  return check_allocated(task, by_role[HEAP_ALLOC_SIZE], by_role[HEAP_SIZE], series->count) &&
         check_allocated(task, by_role[HEAP_ALLOC_COUNT], by_role[HEAP_COUNT], series->count);
}

static bool check_heaps(Unpacker *unpacker) {
  const Profile *profile = unpacker->profile;
  unpacker->place = PACKED_TABLES[METRICS].name;
  for (size_t i = 0; i < profile->series.count; i++) {
    const Series *series = &profile->series.items[i];
    if (series->is_heap && !check_heap(unpacker->task, profile, series)) return false;
  }
  return true;
}

Profile *profile_unpack(Task *task, Text bytes) {
  Unpacker unpacker = {.task = task, .packed_size = bytes.size, .place = "header"};
  if (!read_header(&unpacker, bytes)) return NULL;
  Profile *profile = unpacker.profile = profile_new(task);
  bool is_whole = profile && check_row_counts(&unpacker) && read_series(&unpacker) &&
                  read_origins(&unpacker) && read_stacks(&unpacker) && read_notes(&unpacker) &&
                  skip_top(&unpacker) && read_strings(&unpacker, &profile->strings, pool_intern) &&
                  check_names(&unpacker) && check_heaps(&unpacker);
  if (!is_whole) task_locate(task, "the %s", unpacker.place);
  column_coder_free(&unpacker.coder);
  if (is_whole && profile_check_stacks(task, profile)) return profile;
  profile_free(profile);
  return NULL;
}

// ---- The top alone.

static bool check_top_names(Task *task, const TopFunctionRow *rows, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!rows[i].name) return task_fail(task, "one has no name");
  return true;
}

static bool read_top_calls(Unpacker *unpacker, Top *top) {
  size_t rows = unpacker->row_counts[TOP_FUNCTIONS];
  if (!READ_INTO(unpacker, TOP_CALLS, &top->calls)) return false;
  for (size_t i = 0; i < top->calls.count; i++)
    if (top->calls.items[i].caller >= rows || top->calls.items[i].callee >= rows)
      return task_fail(unpacker->task, "a number is out of range");
  return true;
}

static bool read_top_functions(Unpacker *unpacker, Top *top) {
  size_t count = unpacker->row_counts[TOP_FUNCTIONS];
  TopFunctionRow *stored = NEW_UNSET(unpacker->task, TopFunctionRow, count);
  top->rows = NEW_UNSET(unpacker->task, TopRow, count);
  if (stored && top->rows && read_rows(unpacker, TOP_FUNCTIONS, stored) &&
      check_top_names(unpacker->task, stored, count) && read_top_calls(unpacker, top) &&
      read_strings(unpacker, &top->strings, pool_append)) {
    for (const TopFunctionRow *row = stored; top->count < count; row++)
      top->rows[top->count++] =
          (TopRow){{pool_text(&top->strings, row->name), pool_text(&top->strings, row->map_name),
                    pool_text(&top->strings, row->source_file), row->line, 0, 0, 0},
                   row->self,
                   row->cumulative,
                   row->self_count,
                   row->shadowed,
                   NONE};
  }
  memory_free(stored);
  return task_ok(unpacker->task);
}

bool top_unpack(Task *task, Text bytes, uint32_t rules, Top *top) {
  Unpacker unpacker = {.task = task, .packed_size = bytes.size, .place = "header"};
  TopHeadRow head = {0};
  if (!read_header(&unpacker, bytes)) return false;
  check_row_counts(&unpacker);
  unpacker.rest = unpacker.from_top;
  bool is_there = task_ok(task) && read_rows(&unpacker, TOP, &head) && unpacker.row_counts[TOP] &&
                  head.rules == rules;
  if (is_there) {
    *top = (Top){.rules = rules,
                 .decimals = head.decimals,
                 .count_decimals = head.count_decimals,
                 .has_counts = head.has_counts,
                 .is_estimated = head.is_estimated,
                 .magnitude = head.magnitude};
    if (head.decimals > LIMIT_DECIMALS || head.count_decimals > LIMIT_DECIMALS)
      task_fail(task, "it has too many decimals");
    else if (head.magnitude < 0)
      task_fail(task, "its magnitude is negative");
    else if (!head.metric || !head.unit)
      task_fail(task, "its metric has no name or no unit");
    else if (read_top_functions(&unpacker, top)) {
      top->metric = pool_text(&top->strings, head.metric);
      top->unit = pool_text(&top->strings, head.unit);
    }
  }
  column_coder_free(&unpacker.coder);
  return task_ok(task) ? is_there : task_locate(task, "the %s", unpacker.place);
}
