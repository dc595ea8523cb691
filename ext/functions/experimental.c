// experimental_flamegraph.
#include "query/calls/experimental.h"
#include "functions/registry.h"
#include "functions/source.h"
#include "store/load.h"

// clang-format off
enum {
  ID, PROFILE_TYPE, TS_IN, TS_CONSTRAINT, UPID, UPID_GROUP, FOCUS_STR, TS, DEPTH, NAME, MAP_NAME,
  COUNT, CUMULATIVE_COUNT, SIZE, CUMULATIVE_SIZE, ALLOC_COUNT, CUMULATIVE_ALLOC_COUNT, ALLOC_SIZE,
  CUMULATIVE_ALLOC_SIZE, PARENT_ID, SOURCE_FILE, LINE_NUMBER, FIRST_ARGUMENT
};
// clang-format on
enum { IN_TYPE, IN_TS, IN_CONSTRAINT, IN_UPID, IN_UPID_GROUP, IN_FOCUS, IN_SOURCE, ARGUMENT_COUNT };

typedef enum { PERF, NATIVE, GRAPH } ProfileType;
static const char *const TYPE_NAMES[] = {"perf", "native", "graph", NULL};

typedef struct {
  ProfileType type;
  int64_t upid;
  Buffer upid_group;
  bool has_upid_group;
  int64_t ts; // of a node without a sample of its own
  bool has_source;
  IndexedProfile *indexed;
  ExperimentalTree tree;
} Rows;

// Narrows the query's times by one term, and gives the time that the term stands for.
static bool apply_term(Task *task, Text term, ExperimentalQuery *query, int64_t *bound) {
  size_t size = 0;
  while (size < term.size && term.data[size] && strchr("<=>", term.data[size])) size++;
  Text sign = text_head(term, size);
  bool is_after = text_equals(sign, TEXT(">")), is_before = text_equals(sign, TEXT("<"));
  bool is_equal = text_equals(sign, TEXT("="));
  bool has_floor = is_after || is_equal || text_equals(sign, TEXT(">="));
  bool has_ceiling = is_before || is_equal || text_equals(sign, TEXT("<="));
  if ((!has_floor && !has_ceiling) || !text_to_integer(text_trim(text_from(term, size)), bound))
    return task_fail(task, "ts_constraint: '%.*s' is not <, <=, =, >= or > followed by an integer",
                     TEXT_SHOWN(term));
  if (query->times.first == NO_NUMBER) query->times.first++; // a NULL time passes no term
  if (__builtin_add_overflow(*bound, is_after - is_before, bound)) {
    query->times.last = NO_NUMBER;
    return true;
  }
  if (has_floor && *bound > query->times.first) query->times.first = *bound;
  if (has_ceiling && *bound < query->times.last) query->times.last = *bound;
  return true;
}

static bool read_times(Task *task, sqlite3_value **arguments, Rows *rows,
                       ExperimentalQuery *query) {
  rows->ts = argument_integer(task, arguments[IN_TS], "ts");
  Text terms = text_of(argument_string(task, arguments[IN_CONSTRAINT], "ts_constraint"));
  int64_t first_bound = NO_NUMBER;
  while (terms.size) {
    Text term = text_trim(text_split(&terms, ','));
    int64_t bound = 0;
    if (term.size && !apply_term(task, term, query, &bound)) return false;
    if (term.size && first_bound == NO_NUMBER) first_bound = bound;
  }
  if (rows->type == PERF) {
    rows->ts = first_bound == NO_NUMBER ? 0 : first_bound;
  } else if (rows->ts != NO_NUMBER) {
    query->times.first = rows->type == GRAPH ? rows->ts : NO_NUMBER + 1;
    query->times.last = rows->ts;
  }
  return task_ok(task);
}

// False if no process is given.
static bool read_upids(Task *task, sqlite3_value **arguments, Rows *rows, Numbers *upids) {
  rows->upid = argument_integer(task, arguments[IN_UPID], "upid");
  Text group = arguments[IN_UPID_GROUP] ? value_text(task, arguments[IN_UPID_GROUP]) : (Text){0};
  rows->has_upid_group = group.data != NULL;
  rows->upid_group.task = task;
  if (group.data) buffer_append(&rows->upid_group, group);
  if (rows->upid != NO_NUMBER) return VECTOR_PUSH(task, upids, rows->upid);
  for (Text words = group; words.size && task_ok(task);) {
    Text word = text_trim(text_split(&words, ','));
    int64_t upid = 0;
    if (text_to_integer(word, &upid))
      (void)VECTOR_PUSH(task, upids, upid);
    else if (word.size)
      task_fail(task, "upid_group: '%.*s' is not a number", TEXT_SHOWN(word));
  }
  return rows->has_upid_group;
}

static bool load(Call *call, sqlite3_value *source, Rows *rows, ExperimentalQuery *query) {
  rows->has_source = source != NULL;
  query->is_heap = rows->type != PERF;
  query->is_table = !source;
  if (source && rows->type == GRAPH)
    return task_fail(&call->task, "'graph' reads the heap_graph tables, which no source has");
  if (source) {
    rows->indexed = source_get(call, source, &(Options){0});
  } else if (rows->type != GRAPH) {
    rows->indexed = stored_samples(call, query->is_heap);
  } else {
    rows->indexed = stored_heap_graph(call, &(DumpChoice){query->upids, query->times});
    query->upids = NULL;
    const Series *dump = rows->indexed ? rows->indexed->profile->series.items : NULL;
    if (dump && dump->count) rows->ts = dump->ts[0];
  }
  return rows->indexed != NULL;
}

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  Rows *rows = pointer;
  const char *type = argument_string(task, arguments[IN_TYPE], "profile_type");
  if (!type) return task_fail(task, "profile_type is missing; use one of perf, native, graph");
  int choice = option_choose(task, type, TYPE_NAMES);
  if (choice < 0) return task_locate(task, "profile_type");
  rows->type = (ProfileType)choice;
  Numbers upids = {0};
  ExperimentalQuery query = {.times = ALL_TIMES,
                             .upids = read_upids(task, arguments, rows, &upids) ? &upids : NULL,
                             .focus =
                                 text_of(argument_string(task, arguments[IN_FOCUS], "focus_str"))};
  if (read_times(task, arguments, rows, &query) && load(call, arguments[IN_SOURCE], rows, &query))
    experimental_build(task, rows->indexed, &query, &rows->tree);
  memory_free(upids.items);
  *count = rows->tree.count;
  return task_ok(task);
}

// NULL if it is all zeros, or is no measure.
static const int64_t *measure_column(Task *task, Rows *rows, int column) {
  static const HeapRole roles[] = {HEAP_COUNT, HEAP_SIZE, HEAP_ALLOC_COUNT, HEAP_ALLOC_SIZE};
  if (column < COUNT || column > CUMULATIVE_ALLOC_SIZE) return NULL;
  HeapRole role = roles[(column - COUNT) / 2];
  if (rows->type == PERF && role == HEAP_SIZE) role = HEAP_COUNT;
  return experimental_measure(task, &rows->tree, role, (column - COUNT) % 2);
}

static const int64_t *integers(Task *task, void *rows, int column) {
  return ((Rows *)rows)->tree.decimals ? NULL : measure_column(task, rows, column);
}

// An import stores '' where a source has no name.
static Cell name_cell(const Rows *rows, Text name) {
  return cell_text(name.data || !rows->has_source ? name : TEXT(""));
}

static Cell node_cell(const Rows *rows, size_t row, int column) {
  const Profile *profile = rows->indexed->profile;
  const CallTree *tree = rows->tree.tree;
  size_t node = rows->tree.node_of_row ? rows->tree.node_of_row[row] : row;
  const Function *function = &tree->functions.items[tree->nodes.key[node]];
  if (column == DEPTH) return cell_integer(tree->depths.items[node]);
  if (column == NAME) return name_cell(rows, function->name);
  if (column == MAP_NAME) return name_cell(rows, function->map_name);
  if (tree->symbols.items[node] == NONE) return NULL_CELL;
  const Symbol *symbol = &profile->symbols.items[tree->symbols.items[node]];
  return column == SOURCE_FILE ? cell_text(profile_text(profile, symbol->source_file))
                               : cell_number(symbol->line);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  Rows *rows = pointer;
  if (column >= COUNT && column <= CUMULATIVE_ALLOC_SIZE) {
    const int64_t *values = measure_column(task, rows, column);
    return cell_amount(values ? values[row] : 0, rows->tree.decimals);
  }
  switch (column) {
  case ID: return cell_integer((int64_t)row);
  case PARENT_ID: return cell_index(rows->tree.parent[row]);
  case PROFILE_TYPE: return cell_text(text_of(TYPE_NAMES[rows->type]));
  case UPID: return cell_number(rows->upid);
  case UPID_GROUP:
    return rows->has_upid_group ? cell_text(buffer_text(&rows->upid_group)) : NULL_CELL;
  case TS_IN:
  case TS_CONSTRAINT:
  case FOCUS_STR: return NULL_CELL;
  case TS: {
    int64_t ts = rows->type == PERF ? experimental_latest(task, &rows->tree, row) : NO_NUMBER;
    return cell_number(ts == NO_NUMBER ? rows->ts : ts);
  }
  default: return node_cell(rows, row, column);
  }
}

static void clear(void *pointer) {
  Rows *rows = pointer;
  buffer_free(&rows->upid_group);
  experimental_free(&rows->tree);
  cache_release(rows->indexed);
}

const TableFunction EXPERIMENTAL_FLAMEGRAPH = {
    .name = "experimental_flamegraph",
    .columns = "id INTEGER, profile_type TEXT, ts_in INTEGER, ts_constraint TEXT, upid INTEGER, "
               "upid_group TEXT, focus_str TEXT, ts INTEGER, depth INTEGER, name TEXT, "
               "map_name TEXT, count INTEGER, cumulative_count INTEGER, size INTEGER, "
               "cumulative_size INTEGER, alloc_count INTEGER, cumulative_alloc_count INTEGER, "
               "alloc_size INTEGER, cumulative_alloc_size INTEGER, parent_id INTEGER, "
               "source_file TEXT, line_number INTEGER, arg_profile_type HIDDEN, arg_ts HIDDEN, "
               "arg_ts_constraint HIDDEN, arg_upid HIDDEN, arg_upid_group HIDDEN, "
               "arg_focus_str HIDDEN, arg_source HIDDEN",
    .first_argument = FIRST_ARGUMENT,
    .argument_count = ARGUMENT_COUNT,
    .mistaken_for =
        (const int[]){PROFILE_TYPE, TS, TS_CONSTRAINT, UPID, UPID_GROUP, FOCUS_STR, NAME},
    .id_column = LOOKUP(ID),
    .group_column = LOOKUP(PARENT_ID),
    .rows_size = sizeof(Rows),
    .compute = compute,
    .cell = cell,
    .integers = integers,
    .clear = clear};
