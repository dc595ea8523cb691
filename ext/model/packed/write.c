// Writes a packed profile. Rows are numbered as earlier columns first name them.
#include "model/packed/layout.h"

// The rows of a table in the order in which they are written.
typedef struct {
  uint32_t *position; // by row of the profile; NONE until it is used
  Indices rows;
} Numbering;

struct Packer {
  Task *task;
  const Profile *profile;
  Buffer *out;
  size_t start; // of the header, in `out`
  Pool strings; // by position, as the top has names that the profile does not
  ColumnCoder coder;
  Numbering numberings[TABLE_COUNT];
  size_t row_counts[TABLE_COUNT];
  uint64_t unpacked_size;
  Numbers column;
};

static uint32_t next_position(Packer *packer, Table table, uint32_t row) {
  Indices *rows = &packer->numberings[table].rows;
  if (table == STRINGS)
    return pool_intern(packer->task, &packer->strings, profile_text(packer->profile, row));
  return VECTOR_PUSH(packer->task, rows, row) ? (uint32_t)rows->count - 1 : NONE;
}

static inline uint32_t position_of(Packer *packer, Table table, uint32_t row) {
  uint32_t *position = &packer->numberings[table].position[row];
  return *position != NONE ? *position : (*position = next_position(packer, table, row));
}

static void start_numbering(Packer *packer, Table table, size_t count) {
  packer->numberings[table].position = memory_nones(packer->task, count);
  if (task_ok(packer->task) && PACKED_TABLES[table].has_blank_row) position_of(packer, table, 0);
}

static void count_rows(Packer *packer, Table table, size_t count) {
  packer->row_counts[table] = count;
  packer->unpacked_size += (uint64_t)count * PACKED_TABLES[table].row_size;
}

// `rows` are indices of `items`, or NULL for the first `count`.
static void put_rows(Packer *packer, Table table, const void *items, const uint32_t *rows,
                     size_t count) {
  count_rows(packer, table, count);
  if (!VECTOR_RESERVE(packer->task, &packer->column, count)) return;
  int64_t *column = packer->column.items;
  for (const Field *field = PACKED_TABLES[table].fields; field->size && task_ok(packer->task);
       field++) {
    for (size_t i = 0; i < count; i++) {
      const char *at = (const char *)items + (rows ? rows[i] : i) * PACKED_TABLES[table].row_size +
                       field->offset;
      if (field->target != NO_TABLE && table < TOP) // the top comes with its positions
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
  bool skips = PACKED_TABLES[table].has_blank_row && rows.count;
  return (Indices){.items = skips ? rows.items + 1 : rows.items, .count = rows.count - skips};
}

static void put_used_rows(Packer *packer, Table table, const void *items) {
  Indices rows = used_rows(packer, table);
  put_rows(packer, table, items, rows.items, rows.count);
}

static void put_indices(Packer *packer, Table target, uint32_t *indices, size_t count) {
  if (!task_ok(packer->task)) return;
  for (size_t i = 0; i < count; i++) position_of(packer, target, indices[i]);
  Integers column = INTEGERS(indices, count);
  column.renumbered = packer->numberings[target].position;
  column_write(packer->out, &packer->coder, CODING_FIRST_USE, column);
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
    rows[i] = (SeriesRow){(series->is_timed ? IS_TIMED : 0) | (series->is_heap ? IS_HEAP : 0) |
                              (series->has_spans ? HAS_SPANS : 0),
                          series->metric_count, (uint32_t)series->count};
    packer->unpacked_size += size_of_samples(rows[i]);
  }
  put_rows(packer, SERIES, rows, NULL, profile->series.count);
  memory_free(rows);
  put_rows(packer, METRICS, profile->metrics.items, NULL, profile->metrics.count);
  for (size_t i = 0; i < profile->series.count; i++) put_samples(packer, &profile->series.items[i]);
}

// Writes the size of `count` entries of a pool in units of `unit`, and joins their bytes. `ids` is
// NULL for the first so many.
static void put_sizes(Packer *packer, Table table, const Pool *pool, const StringId *ids,
                      size_t count, size_t unit, Buffer *joined) {
  count_rows(packer, table, count);
  if (!VECTOR_RESERVE(packer->task, &packer->column, count)) return;
  for (uint32_t i = 0; i < count && task_tick(packer->task, 1); i++) {
    Text entry = pool_text(pool, ids ? ids[i] : i + 1);
    packer->column.items[i] = (int64_t)(entry.size / unit);
    buffer_append(joined, entry);
  }
  column_write(packer->out, &packer->coder, CODING_PLAIN, INTEGERS(packer->column.items, count));
}

static void put_origins(Packer *packer) {
  const Profile *profile = packer->profile;
  // Processes keep their places, which are what experimental_flamegraph's upids stand for.
  for (uint32_t i = 0; i < profile->processes.count; i++) position_of(packer, PROCESSES, i);
  put_used_rows(packer, ORIGINS, profile->origins.items);
  put_used_rows(packer, THREADS, profile->threads.items);
  put_used_rows(packer, PROCESSES, profile->processes.items);
  Buffer labels = {.task = packer->task};
  Indices sets = used_rows(packer, LABEL_SETS);
  put_sizes(packer, LABEL_SETS, &profile->label_sets, sets.items, sets.count, sizeof(Label),
            &labels);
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

static void put_notes(Packer *packer) {
  const Profile *profile = packer->profile;
  NotesRow notes = {profile->format,        profile->default_metric, profile->lost_samples,
                    profile->problem_count, profile->skipped_count,  profile->first_skipped};
  if (!notes.first_skipped.reason) notes.first_skipped.line = NO_NUMBER;
  put_rows(packer, NOTES, &notes, NULL, 1);
  put_rows(packer, PROBLEMS, profile->problems.items, NULL, profile->problems.count);
  put_rows(packer, METADATA, profile->metadata.items, NULL, profile->metadata.count);
}

static void put_top(Packer *packer, const Top *top) {
  Task *task = packer->task;
  TopHeadRow head = {top->rules,      top->decimals,  top->count_decimals,
                     top->has_counts, top->magnitude, .is_estimated = top->is_estimated};
  head.metric = pool_intern(task, &packer->strings, top->metric);
  head.unit = pool_intern(task, &packer->strings, top->unit);
  put_rows(packer, TOP, &head, NULL, 1);
  TopFunctionRow *rows = NEW_UNSET(task, TopFunctionRow, top->count);
  for (size_t i = 0; i < top->count && task_tick(task, 1); i++) {
    const TopRow *row = &top->rows[i];
    rows[i] = (TopFunctionRow){.line = row->function.line,
                               .self = row->self,
                               .cumulative = row->cumulative,
                               .self_count = row->self_count,
                               .shadowed = row->shadowed};
    rows[i].name = pool_intern(task, &packer->strings, row->function.name);
    rows[i].map_name = pool_intern(task, &packer->strings, row->function.map_name);
    rows[i].source_file = pool_intern(task, &packer->strings, row->function.source_file);
  }
  if (task_ok(task)) put_rows(packer, TOP_FUNCTIONS, rows, NULL, top->count);
  put_rows(packer, TOP_CALLS, top->calls.items, NULL, top->calls.count);
  memory_free(rows);
}

static void put_strings(Packer *packer) {
  Buffer text = {.task = packer->task};
  put_sizes(packer, STRINGS, &packer->strings, NULL, packer->strings.entries.count, 1, &text);
  packer->unpacked_size += text.size;
  column_write_text(packer->out, &packer->coder, buffer_text(&text));
  buffer_free(&text);
}

Packer *packer_start(const Profile *profile, Buffer *out) {
  Task *task = out->task;
  Packer *packer = NEW(task, Packer, 1);
  if (!packer) return NULL;
  *packer = (Packer){.task = task, .profile = profile, .out = out, .start = out->size};
  start_numbering(packer, ORIGINS, profile->origins.count);
  start_numbering(packer, THREADS, profile->threads.count);
  start_numbering(packer, PROCESSES, profile->processes.count);
  start_numbering(packer, LABEL_SETS, pool_id_limit(&profile->label_sets));
  start_numbering(packer, FRAMES, profile->frames.count);
  start_numbering(packer, MAPPINGS, profile->mappings.count);
  start_numbering(packer, STRINGS, pool_id_limit(&profile->strings));
  buffer_append(out, (Text){(char[HEADER_BYTES]){0}, HEADER_BYTES});
  void (*const steps[])(Packer *) = {put_series, put_origins, put_stacks, put_notes};
  for (size_t i = 0; i < COUNT_OF(steps) && task_ok(task); i++) steps[i](packer);
  return packer;
}

bool packer_finish(Packer *packer, const Top *top) {
  Buffer *out = packer->out;
  packer->task = out->task; // it may have been started on another thread
  size_t top_offset = out->size - packer->start;
  if (top && task_ok(packer->task)) put_top(packer, top);
  if (task_ok(packer->task)) put_strings(packer);
  size_t size = out->size - packer->start;
  if (!task_ok(packer->task) || !packed_check_expansion(packer->task, size, packer->unpacked_size))
    return false;
  char *header = memcpy(out->data + packer->start, SIGNATURE.data, SIGNATURE.size);
  put_little_endian(header + AT_VERSION, PACKED_VERSION, 4);
  put_little_endian(header + AT_TOP_OFFSET, top_offset, 4);
  for (Table table = SERIES; table < TABLE_COUNT; table++)
    put_little_endian(header + AT_ROW_COUNTS + 4 * (size_t)table, packer->row_counts[table], 4);
  packed_seal(header, size);
  return true;
}

// Origins and labels that no sample has still decide which selections are an error.
bool packer_kept_all(const Packer *packer) {
  return packer->row_counts[ORIGINS] + 1 == packer->profile->origins.count &&
         packer->row_counts[LABEL_SETS] + 1 == pool_id_limit(&packer->profile->label_sets);
}

void packer_free(Packer *packer) {
  if (!packer) return;
  for (Table table = SERIES; table < TABLE_COUNT; table++) {
    memory_free(packer->numberings[table].position);
    memory_free(packer->numberings[table].rows.items);
  }
  pool_free(&packer->strings);
  memory_free(packer->column.items);
  column_coder_free(&packer->coder);
  memory_free(packer);
}
