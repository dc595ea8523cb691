// Reads a table of either form into columns.
#include "formats/firefox/document.h"

// A column that we want, and the power of ten that its cells are multiplied by.
typedef struct {
  const char *table, *name;
  unsigned column, shift;
} Wanted;

static const Wanted WANTED[] = {
    {"stackTable", "frame", STACK_FRAME, 0},
    {"stackTable", "prefix", STACK_PREFIX, 0},
    {"stackTable", "prefixOffset", STACK_PREFIX_OFFSET, 0},
    {"stackTable", "category", STACK_CATEGORY, 0},
    {"frameTable", "location", FRAME_LOCATION, 0},
    {"frameTable", "func", FRAME_FUNCTION, 0},
    {"frameTable", "address", FRAME_ADDRESS, 0},
    {"frameTable", "lib", FRAME_LIBRARY, 0},
    {"frameTable", "inlineDepth", FRAME_INLINE_DEPTH, 0},
    {"frameTable", "line", FRAME_LINE, 0},
    {"frameTable", "column", FRAME_COLUMN, 0},
    {"frameTable", "category", FRAME_CATEGORY, 0},
    {"funcTable", "name", FUNCTION_NAME, 0},
    {"funcTable", "resource", FUNCTION_RESOURCE, 0},
    {"funcTable", "fileName", FUNCTION_FILE, 0},
    {"funcTable", "source", FUNCTION_SOURCE, 0},
    {"funcTable", "lineNumber", FUNCTION_LINE, 0},
    {"funcTable", "columnNumber", FUNCTION_COLUMN, 0},
    {"resourceTable", "name", RESOURCE_NAME, 0},
    {"resourceTable", "lib", RESOURCE_LIBRARY, 0},
    {"sources", "filename", SOURCE_FILE, 0},
    {"samples", "stack", EVENT_STACK, 0},
    {"samples", "time", EVENT_TIME, MILLIONTH_DIGITS},
    {"samples", "timeDeltas", EVENT_TIME_DELTA, MILLIONTH_DIGITS},
    {"samples", "weight", EVENT_WEIGHT, MILLIONTH_DIGITS},
    {"samples", "duration", EVENT_WEIGHT, MILLIONTH_DIGITS}, // before version 29
    {"samples", "threadCPUDelta", EVENT_CPU, CPU_DIGITS},
};

enum { SCHEMA_POSITIONS = 32 }; // Gecko's widest row has 9

typedef struct {
  Json *json;
  const char *name;
  FirefoxColumn *columns;
  const Wanted *by_position[SCHEMA_POSITIONS];
  bool has_schema;
  size_t latest_count; // of the column before, which the next one should have too
  // Rows that came before their schema, as sorting the keys puts them: every number in millionths.
  Numbers early_cells;
  Indices early_ends;
  uint64_t data_offset;
} Table;

static const Wanted *find_wanted(const Table *table, Text name) {
  for (const Wanted *wanted = WANTED; wanted < WANTED + COUNT_OF(WANTED); wanted++)
    if (strcmp(wanted->table, table->name) == 0 && text_equals(name, text_of(wanted->name)))
      return wanted;
  return NULL;
}

static inline int64_t read_cell(Json *json, const Wanted *wanted) {
  int64_t cell = NO_NUMBER;
  if (wanted->shift)
    json_scaled(json, wanted->shift, &cell);
  else
    json_integer(json, &cell);
  return cell;
}

static void read_column(Table *table, const Wanted *wanted) {
  Json *json = table->json;
  FirefoxColumn *column = &table->columns[wanted->column];
  column->offset = json_offset(json);
  column->cells.count = 0;
  (void)VECTOR_RESERVE(json->task, &column->cells, table->latest_count);
  for (JsonScope cells = json_array(json); json_next(json, cells);)
    (void)VECTOR_PUSH(json->task, &column->cells, read_cell(json, wanted));
  table->latest_count = column->cells.count;
}

static void read_schema(Table *table) {
  Json *json = table->json;
  table->has_schema = true;
  for (JsonScope members = json_object(json); json_next(json, members);) {
    const Wanted *wanted = find_wanted(table, json->key);
    int64_t position = 0;
    if (!wanted || !json_integer(json, &position)) continue;
    if (position < 0 || position >= SCHEMA_POSITIONS || table->by_position[position])
      json_reject(json, "a position of its own, below 32,");
    else
      table->by_position[position] = wanted;
  }
}

// One more than the last position that is wanted.
static size_t schema_width(const Table *table) {
  size_t width = SCHEMA_POSITIONS;
  while (width && !table->by_position[width - 1]) width--;
  return width;
}

static inline void put_cell(Table *table, const Wanted *wanted, int64_t cell) {
  FirefoxColumn *column = &table->columns[wanted->column];
  column->offset = table->data_offset;
  (void)VECTOR_PUSH(table->json->task, &column->cells, cell);
}

// A row may leave out the nulls at its end.
static void read_rows(Table *table) {
  Json *json = table->json;
  size_t width = schema_width(table);
  for (JsonScope rows = json_array(json); json_next(json, rows);) {
    JsonScope cells = json_array(json);
    bool is_open = true;
    for (size_t position = 0; position < width; position++) {
      const Wanted *wanted = table->by_position[position];
      is_open = is_open && json_next(json, cells);
      if (wanted) put_cell(table, wanted, is_open ? read_cell(json, wanted) : NO_NUMBER);
    }
  }
}

static void keep_early_rows(Table *table) {
  Json *json = table->json;
  for (JsonScope rows = json_array(json); json_next(json, rows);) {
    for (JsonScope cells = json_array(json); json_next(json, cells);) {
      int64_t cell = NO_NUMBER;
      // No cell that we want is this far from zero, so the mark is refused if it is one of them.
      if (json->type != JSON_NULL &&
          (json->type != JSON_NUMBER || !text_to_scaled(json->text, MILLIONTH_DIGITS, &cell)))
        cell = INT64_MAX;
      (void)VECTOR_PUSH(json->task, &table->early_cells, cell);
    }
    (void)VECTOR_PUSH(json->task, &table->early_ends, (uint32_t)table->early_cells.count);
  }
}

static void place_early_rows(Table *table) {
  Task *task = table->json->task;
  size_t width = schema_width(table), start = 0;
  for (size_t row = 0; row < table->early_ends.count && task_tick(task, 1); row++) {
    size_t end = table->early_ends.items[row];
    for (size_t position = 0; position < width; position++) {
      const Wanted *wanted = table->by_position[position];
      if (!wanted) continue;
      int64_t cell =
          start + position < end ? table->early_cells.items[start + position] : NO_NUMBER;
      int64_t unit = cell == NO_NUMBER ? 1 : power_of_ten(MILLIONTH_DIGITS - wanted->shift);
      if (cell == INT64_MAX || cell % unit)
        fail_at_offset(task, table->data_offset, "row %zu has no usable \"%s\"", row, wanted->name);
      put_cell(table, wanted, cell / unit);
    }
    start = end;
  }
}

static WeightKind read_weight_type(Json *json) {
  if (json->type == JSON_NULL || text_equals(json->text, TEXT("samples"))) return WEIGHT_SAMPLES;
  if (text_equals(json->text, TEXT("tracing-ms"))) return WEIGHT_TIME;
  if (!text_equals(json->text, TEXT("bytes"))) json_reject(json, "samples, tracing-ms or bytes");
  return WEIGHT_BYTES;
}

// `kind` is NULL for a table without weights.
static void read_table(Json *json, const char *name, FirefoxColumn *columns, WeightKind *kind) {
  Table table = {.json = json, .name = name, .columns = columns};
  for (JsonScope members = json_object(json); json_next(json, members);) {
    const Wanted *wanted = find_wanted(&table, json->key);
    if (wanted) {
      read_column(&table, wanted);
    } else if (JSON_AT(json, "schema")) {
      read_schema(&table);
    } else if (JSON_AT(json, "data")) {
      table.data_offset = json_offset(json);
      (table.has_schema ? read_rows : keep_early_rows)(&table);
    } else if (kind && JSON_AT(json, "weightType")) {
      *kind = read_weight_type(json);
    }
  }
  if (table.early_ends.count && !table.has_schema)
    fail_at_offset(json->task, table.data_offset, "\"%s\" has rows but no \"schema\"", name);
  place_early_rows(&table);
  VECTOR_FREE(&table.early_cells);
  VECTOR_FREE(&table.early_ends);
}

void event_table_read(Json *json, EventTable *table) {
  read_table(json, "samples", table->columns, &table->kind);
  // Most files spell out the weight of 1 that a row has anyway, and that need not be held.
  Numbers *weights = &table->columns[EVENT_WEIGHT].cells;
  size_t ones = 0;
  while (ones < weights->count && weights->items[ones] == ONE_MILLION) ones++;
  if (ones == weights->count && ones == table->columns[EVENT_STACK].cells.count)
    VECTOR_FREE(weights);
}

static void read_strings(Document *document, StringRun *run) {
  Json *json = &document->json;
  *run = (StringRun){.first = (StringId)pool_id_limit(&document->strings)};
  for (JsonScope items = json_array(json); json_next(json, items);) {
    Text text = json_text(json);
    if (pool_append(json->task, &document->strings, text.size ? text : TEXT(""))) run->count++;
  }
}

void stack_tables_read_member(Document *document, StackTables *tables) {
  static const char *const NAMES[] = {"stackTable", "frameTable", "funcTable", "resourceTable",
                                      "sources"};
  Json *json = &document->json;
  if (JSON_AT(json, "stringArray") || JSON_AT(json, "stringTable")) {
    read_strings(document, &tables->strings);
    return;
  }
  for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
    if (!text_equals(json->key, text_of(NAMES[i]))) continue;
    read_table(json, NAMES[i], tables->columns, NULL);
    return;
  }
}

void table_columns_free(FirefoxColumn *columns, size_t count) {
  for (size_t i = 0; i < count; i++) VECTOR_FREE(&columns[i].cells);
}
