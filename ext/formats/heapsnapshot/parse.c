#include <inttypes.h>

#include "base/int_map.h"
#include "formats/heapsnapshot/snapshot.h"

enum { MOST_FIELDS = 32 };
typedef enum { FIELD_TYPE, FIELD_NAME, FIELD_ID, FIELD_SIZE, FIELD_EDGES, NODE_FIELDS } NodeField;
enum { FIELD_TARGET = FIELD_NAME + 1, EDGE_FIELDS };

// What differs between `nodes` and `edges`.
typedef struct {
  const char *name, *fields_key, *types_key, *count_key;
  const char *fields[NODE_FIELDS + 1], *types[NODE_OTHER + 1]; // each ends with NULL
} Kind;

static const Kind NODES = {
    "nodes",
    "node_fields",
    "node_types",
    "node_count",
    {"type", "name", "id", "self_size", "edge_count"},
    {"hidden", "array", "object", "native", "synthetic", "code", "closure", "regexp"}};
static const Kind EDGES = {"edges",
                           "edge_fields",
                           "edge_types",
                           "edge_count",
                           {"type", "name_or_index", "to_node"},
                           {"element", "hidden", "property", "internal", "shortcut", "weak"}};

typedef struct {
  const Kind *kind;
  unsigned width, position[NODE_FIELDS]; // of a row, and of our fields in it
  uint8_t types[MOST_TYPES];             // ours, by the file's number
  unsigned type_count;
  int64_t stated_rows; // or NO_NUMBER
  bool is_present;
  uint64_t offset;
  Numbers early_cells; // those that came before `snapshot`, as sorting the keys puts them
  int64_t row[MOST_FIELDS];
  unsigned filled;
} Table;

typedef struct {
  Snapshot *snapshot;
  Json json;
  Table nodes, edges;
  uint64_t claimed_edges; // by the nodes so far
  bool has_layout, has_strings;
} Parser;

// The position of the current string in the list, or that of the list's NULL.
static unsigned find_word(Json *json, const char *const *words) {
  Text text = json_text(json);
  unsigned at = 0;
  while (words[at] && !text_equals(text, text_of(words[at]))) at++;
  return at;
}

// ---- snapshot.meta

static void read_fields(Json *json, Table *table) {
  const char *const *wanted = table->kind->fields;
  uint64_t offset = json_offset(json);
  unsigned found = 0;
  table->width = 0;
  for (JsonScope items = json_array(json); json_next(json, items); table->width++) {
    unsigned field = find_word(json, wanted);
    if (table->width == MOST_FIELDS) json_reject(json, "at most 32 fields");
    if (!wanted[field]) continue;
    table->position[field] = table->width;
    found |= 1U << field;
  }
  for (unsigned field = 0; wanted[field]; field++)
    if (!(found >> field & 1))
      fail_at_offset(json->task, offset, "\"%s\" lacks \"%s\"", table->kind->fields_key,
                     wanted[field]);
}

// There is an item for each field. That of `type` is the one array: the names of its values.
static void read_types(Parser *parser, Table *table) {
  Json *json = &parser->json;
  Snapshot *snapshot = parser->snapshot;
  for (JsonScope items = json_array(json); json_next(json, items);) {
    if (json->type != JSON_ARRAY || table->type_count) continue;
    for (JsonScope names = json_array(json); json_next(json, names);) {
      if (table->type_count == MOST_TYPES && !json_reject(json, "at most 64 types")) return;
      unsigned type = find_word(json, table->kind->types);
      if (table == &parser->nodes) {
        if (type == NODE_OTHER) type += table->type_count;
        snapshot->type_names[type] = pool_intern(json->task, &snapshot->texts, json->text);
      }
      table->types[table->type_count++] = (uint8_t)type;
    }
  }
}

static bool is_at(const Json *json, const char *key) {
  return text_equals(json->key, text_of(key));
}

static void read_meta(Parser *parser) {
  Json *json = &parser->json;
  for (JsonScope members = json_object(json); json_next(json, members);) {
    Table *table = text_starts_with(json->key, TEXT("node")) ? &parser->nodes : &parser->edges;
    if (is_at(json, table->kind->fields_key))
      read_fields(json, table);
    else if (is_at(json, table->kind->types_key))
      read_types(parser, table);
  }
}

static void read_head(Parser *parser) {
  Json *json = &parser->json;
  uint64_t offset = json_offset(json);
  for (JsonScope members = json_object(json); json_next(json, members);) {
    if (JSON_AT(json, "meta"))
      read_meta(parser);
    else if (is_at(json, NODES.count_key))
      json_integer(json, &parser->nodes.stated_rows);
    else if (is_at(json, EDGES.count_key))
      json_integer(json, &parser->edges.stated_rows);
  }
  parser->has_layout = parser->nodes.width && parser->nodes.type_count && parser->edges.width &&
                       parser->edges.type_count;
  if (!parser->has_layout)
    fail_at_offset(json->task, offset, "\"meta\" lacks the fields or the types of nodes or edges");
  int64_t nodes = parser->nodes.stated_rows, edges = parser->edges.stated_rows;
  heap_graph_admit(json->task, nodes > 0 ? (uint64_t)nodes : 0, edges > 0 ? (uint64_t)edges : 0);
}

// ---- Rows.

static inline int64_t cell_of(const Table *table, unsigned field) {
  return table->row[table->position[field]];
}

static bool fail_in_row(Parser *parser, const Table *table, const char *field, int64_t value) {
  const Snapshot *snapshot = parser->snapshot;
  return fail_at_offset(
      snapshot->task, table->early_cells.count ? table->offset : json_offset(&parser->json),
      "row %zu of \"%s\" has the impossible %s %" PRId64,
      table == &parser->nodes ? snapshot->node_types.count : snapshot->edge_types.count,
      table->kind->name, field, value);
}

// Whether the field is from 0 up to, but not including, `limit`.
static inline bool check_cell(Parser *parser, const Table *table, unsigned field, uint64_t limit) {
  return (uint64_t)cell_of(table, field) < limit ||
         fail_in_row(parser, table, table->kind->fields[field], cell_of(table, field));
}

static bool add_node(Parser *parser, const Table *table) {
  Snapshot *snapshot = parser->snapshot;
  Task *task = snapshot->task;
  if (!check_cell(parser, table, FIELD_TYPE, table->type_count) ||
      !check_cell(parser, table, FIELD_NAME, EDGE_NUMBER) ||
      !check_cell(parser, table, FIELD_SIZE, INT64_MAX) ||
      !check_cell(parser, table, FIELD_EDGES, NONE - parser->claimed_edges))
    return false;
  uint32_t first_edge = (uint32_t)parser->claimed_edges;
  parser->claimed_edges += (uint64_t)cell_of(table, FIELD_EDGES);
  return heap_graph_add_object(task, &snapshot->graph, (uint32_t)cell_of(table, FIELD_NAME),
                               cell_of(table, FIELD_SIZE)) != NONE &&
         VECTOR_PUSH(task, &snapshot->graph.first_edge, first_edge) &&
         VECTOR_PUSH(task, &snapshot->node_ids, (uint32_t)cell_of(table, FIELD_ID)) &&
         VECTOR_PUSH(task, &snapshot->node_types, table->types[cell_of(table, FIELD_TYPE)]);
}

// A target is given as the position of its first cell in `nodes`.
static bool add_edge(Parser *parser, const Table *table) {
  Snapshot *snapshot = parser->snapshot;
  HeapGraph *graph = &snapshot->graph;
  uint32_t width = parser->nodes.width;
  if (!check_cell(parser, table, FIELD_TYPE, table->type_count) ||
      !check_cell(parser, table, FIELD_TARGET, NONE))
    return false;
  uint32_t cell = (uint32_t)cell_of(table, FIELD_TARGET);
  if (cell % width) return fail_in_row(parser, table, "to_node", cell);
  uint8_t type = table->types[cell_of(table, FIELD_TYPE)];
  if (link_has_name(type) && !check_cell(parser, table, FIELD_NAME, EDGE_NUMBER)) return false;
  uint64_t name = (uint64_t)cell_of(table, FIELD_NAME);
  size_t edge = graph->target.count;
  if (edge == graph->target.capacity && !heap_graph_reserve(snapshot->task, graph, 0, edge + 1))
    return false;
  graph->target.items[graph->target.count++] = cell / width;
  graph->label.items[graph->label.count++] =
      link_has_name(type) ? (uint32_t)name : edge_element(name);
  return VECTOR_PUSH(snapshot->task, &snapshot->edge_types, type);
}

static inline void add_cell(Parser *parser, Table *table, int64_t cell) {
  table->row[table->filled++] = cell;
  if (table->filled < table->width) return;
  table->filled = 0;
  (void)(table == &parser->nodes ? add_node(parser, table) : add_edge(parser, table));
}

static void read_table(Parser *parser, Table *table) {
  Json *json = &parser->json;
  table->is_present = true;
  table->offset = json_offset(json);
  for (JsonScope cells = json_array(json); json_next(json, cells);) {
    int64_t cell = 0;
    if (!json_integer(json, &cell))
      json_require(json, "a number");
    else if (parser->has_layout)
      add_cell(parser, table, cell);
    else
      (void)VECTOR_PUSH(json->task, &table->early_cells, cell);
  }
}

static void add_early_cells(Parser *parser, Table *table) {
  for (size_t i = 0; i < table->early_cells.count && task_tick(parser->json.task, 1); i++)
    add_cell(parser, table, table->early_cells.items[i]);
  VECTOR_FREE(&table->early_cells);
}

// ---- Strings. Most are the text in the program's memory, which is neither needed nor kept.

// Notes in `wanted`, if that is not NULL, each string that names a class or an edge. Returns one
// more than the highest of their numbers.
static size_t list_names(const Snapshot *snapshot, IntMap *wanted) {
  const HeapGraph *graph = &snapshot->graph;
  size_t nodes = snapshot->node_types.count, count = nodes + snapshot->edge_types.count, limit = 0;
  uint32_t recent[256]; // a few names are on most rows, and are kept away from the large map
  memset(recent, 0xff, sizeof recent);
  for (size_t i = 0; i < count && task_tick(snapshot->task, 1); i++) {
    if (i < nodes ? !node_type_keeps_name(snapshot->node_types.items[i])
                  : !link_has_name(snapshot->edge_types.items[i - nodes]))
      continue;
    uint32_t number = i < nodes ? graph->class_of.items[i] : graph->label.items[i - nodes];
    if (recent[number % COUNT_OF(recent)] == number) continue;
    recent[number % COUNT_OF(recent)] = number;
    if (wanted) int_map_intern(snapshot->task, wanted, number, 0);
    if (number >= limit) limit = (size_t)number + 1;
  }
  return limit;
}

static void read_strings(Parser *parser, size_t *needed) {
  Json *json = &parser->json;
  Snapshot *snapshot = parser->snapshot;
  IntMap wanted = {0};
  bool knows_names = parser->has_layout && parser->nodes.is_present && parser->edges.is_present;
  if (knows_names) *needed = list_names(snapshot, &wanted);
  parser->has_strings = true;
  for (JsonScope items = json_array(json); json_next(json, items);) {
    bool is_wanted = !knows_names || int_map_get(&wanted, snapshot->strings.count) != NONE;
    Text text = json_text(json);
    StringId id = is_wanted ? pool_append(json->task, &snapshot->texts, text.size ? text : TEXT(""))
                            : NO_STRING;
    (void)VECTOR_PUSH(json->task, &snapshot->strings, id);
  }
  int_map_free(&wanted);
}

// ---- The whole.

static void check_table(Task *task, const Table *table, size_t rows, uint64_t end) {
  if (!table->is_present) fail_at_offset(task, end, "there are no \"%s\"", table->kind->name);
  if (table->filled)
    fail_at_offset(task, table->offset, "the last row of \"%s\" is cut off", table->kind->name);
  if (table->stated_rows != NO_NUMBER && table->stated_rows != (int64_t)rows)
    fail_at_offset(task, table->offset, "\"%s\" has %zu rows, but \"%s\" is %" PRId64,
                   table->kind->name, rows, table->kind->count_key, table->stated_rows);
}

static bool check_whole(Parser *parser, size_t needed_strings, uint64_t end) {
  Snapshot *snapshot = parser->snapshot;
  Task *task = snapshot->task;
  size_t nodes = snapshot->node_types.count, edges = snapshot->edge_types.count;
  if (!parser->has_layout) fail_at_offset(task, end, "there is no \"snapshot\"");
  check_table(task, &parser->nodes, nodes, end);
  check_table(task, &parser->edges, edges, end);
  if (!nodes) fail_at_offset(task, parser->nodes.offset, "there is no root node");
  if (parser->claimed_edges != edges)
    fail_at_offset(task, parser->edges.offset,
                   "\"edges\" has %zu rows, but the nodes have %" PRIu64, edges,
                   parser->claimed_edges);
  if (!needed_strings) needed_strings = list_names(snapshot, NULL);
  if (needed_strings > snapshot->strings.count)
    fail_at_offset(task, end, "a name is string %zu, but there are %zu \"strings\"",
                   needed_strings - 1, snapshot->strings.count);
  return task_ok(task);
}

static void read_member(Parser *parser, size_t *needed_strings) {
  Json *json = &parser->json;
  Table *table = is_at(json, NODES.name)   ? &parser->nodes
                 : is_at(json, EDGES.name) ? &parser->edges
                                           : NULL;
  bool is_head = JSON_AT(json, "snapshot"), is_strings = JSON_AT(json, "strings");
  if (table     ? table->is_present
      : is_head ? parser->has_layout
                : is_strings && parser->has_strings) {
    fail_at_offset(json->task, json_offset(json), "\"%.*s\" comes twice", TEXT_SHOWN(json->key));
  } else if (table) {
    read_table(parser, table);
  } else if (is_strings) {
    read_strings(parser, needed_strings);
  } else if (is_head) {
    read_head(parser);
    add_early_cells(parser, &parser->nodes);
    add_early_cells(parser, &parser->edges);
  }
}

bool snapshot_parse(Snapshot *snapshot, Input *input) {
  Parser parser = {.snapshot = snapshot,
                   .nodes = {.kind = &NODES, .stated_rows = NO_NUMBER},
                   .edges = {.kind = &EDGES, .stated_rows = NO_NUMBER}};
  Json *json = &parser.json;
  size_t needed_strings = 0;
  if (json_open(json, input) && json_next(json, JSON_DOCUMENTS))
    for (JsonScope members = json_object(json); json_next(json, members);)
      read_member(&parser, &needed_strings);
  if (json_next(json, JSON_DOCUMENTS))
    fail_at_offset(json->task, json_offset(json), "more follows the snapshot");
  json_close(json);
  VECTOR_FREE(&parser.nodes.early_cells);
  VECTOR_FREE(&parser.edges.early_cells);
  return task_ok(snapshot->task) && check_whole(&parser, needed_strings, input->offset);
}
