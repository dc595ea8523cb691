// From a tree table's options to its rows.
#include "functions/tree.h"
#include "sqlite/cache.h"
#include "sqlite/options.h"

// Where a further column's cells are: at most one is set, and with none they are NULL.
struct TreeOutput {
  const Column *by_frame, *by_node;
  Amounts amounts;
};

static uint32_t find_column(Task *task, const TreeSource *source, const char *key, const char *name,
                            uint32_t first) {
  for (uint32_t i = first; i < source->columns.count; i++)
    if (sqlite3_stricmp(source->columns.items[i].name, name) == 0) return i;
  task_fail(task, "option '%s': '%.100s' is not among the source's %scolumns", key, name,
            first ? "further " : "");
  for (uint32_t i = first; i < source->columns.count; i++)
    task_explain(task, "%s%s", i > first ? ", " : ": ", source->columns.items[i].name);
  return NONE;
}

static uint32_t position_of(const Indices *columns, uint32_t column) {
  for (uint32_t i = 0; i < columns->count; i++)
    if (columns->items[i] == column) return i;
  return NONE;
}

static uint32_t aggregate_position(const TreeQuery *query, uint32_t column) {
  for (uint32_t i = 0; i < query->aggregates.count; i++)
    if (query->aggregates.items[i].column == column) return i;
  return NONE;
}

static bool find_columns(Task *task, const TreeSource *source, const char *key,
                         const Strings *names, Indices *columns) {
  for (size_t i = 0; i < names->count; i++) {
    uint32_t column = find_column(task, source, key, names->items[i], 0);
    if (position_of(columns, column) != NONE)
      return task_fail(task, "option '%s' names '%.100s' twice", key, names->items[i]);
    if (column == NONE || !VECTOR_PUSH(task, columns, column)) return false;
  }
  return true;
}

static bool find_aggregates(Task *task, const TreeSource *source, const Options *options,
                            TreeQuery *query) {
  static const char *const modes[] = {"sum", "concat_with_comma", "one_or_summary", NULL};
  for (size_t i = 0; i < options->aggregates.count; i++) {
    NamedString given = options->aggregates.items[i];
    uint32_t column = find_column(task, source, "aggregates", given.name, TREE_FURTHER);
    if (column == NONE) return false;
    int mode = option_choose(task, given.value, modes);
    if (position_of(&query->grouping, column) != NONE)
      task_fail(task, "it is a grouping column too");
    if (aggregate_position(query, column) != NONE) task_fail(task, "it is given twice");
    if (!task_ok(task))
      return task_locate(task, "option 'aggregates': column '%.100s'", given.name);
    if (!VECTOR_PUSH(task, &query->aggregates, (TreeAggregate){column, (AggregateMode)mode}))
      return false;
  }
  return true;
}

static bool read_query(Task *task, const TreeSource *source, const Options *options,
                       TreeQuery *query) {
  query->filters = &options->query.filters;
  query->view = options->query.view;
  return find_columns(task, source, "values", &options->values, &query->values) &&
         (query->values.count || VECTOR_PUSH(task, &query->values, TREE_VALUE)) &&
         find_columns(task, source, "grouping", &options->grouping, &query->grouping) &&
         find_aggregates(task, source, options, query);
}

static bool find_outputs(Task *task, const TreeSource *source, const TreeQuery *query,
                         TreeRows *rows) {
  size_t further = source->columns.count - TREE_FURTHER;
  rows->outputs = NEW(task, TreeOutput, 3 * further);
  if (!rows->outputs) return false;
  TreeOutput *sums = rows->outputs + further;
  for (uint32_t column = TREE_FURTHER; column < source->columns.count; column++) {
    TreeOutput *output = &rows->outputs[column - TREE_FURTHER];
    uint32_t aggregate = aggregate_position(query, column),
             value = position_of(&query->values, column);
    if (aggregate != NONE) output->by_node = &rows->answer.aggregates[aggregate];
    if (position_of(&query->grouping, column) != NONE)
      output->by_frame = &rows->tree->columns.items[column].column;
    if (!source->columns.items[column].is_numeric) continue;
    if (value != NONE) {
      sums[0].amounts = rows->answer.view.columns[value].self;
      sums[1].amounts = rows->answer.view.columns[value].cumulative;
    }
    sums += 2;
  }
  return true;
}

bool tree_compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  const TreeTable *table = (TreeTable *)call_table(call);
  TreeRows *rows = pointer;
  rows->argument_count = table->base.function.argument_count;
  Options options;
  TreeQuery query = {0};
  if (options_parse(call, arguments[0], OPTIONS_FILTERS | OPTIONS_VIEW | OPTIONS_TREE, &options) &&
      read_query(task, &table->source, &options, &query))
    rows->tree = tree_source_load(call, &table->source);
  if (rows->tree && table_tree_view(task, rows->tree, &query, &rows->answer) &&
      find_outputs(task, &table->source, &query, rows))
    *count = rows->answer.view.count;
  VECTOR_FREE(&query.values);
  VECTOR_FREE(&query.grouping);
  VECTOR_FREE(&query.aggregates);
  options_free(&options);
  return task_ok(task);
}

static Cell amount_cell(Amounts amounts, size_t node) {
  if (amounts.integers) return cell_integer(amounts.integers[node]);
  return amounts.reals ? cell_real(amounts.reals[node]) : NULL_CELL;
}

static Cell datum_cell(const Column *column, size_t row) {
  switch (column->types.items[row]) {
  case DATUM_INTEGER: return cell_integer(column->data.items[row].integer);
  case DATUM_REAL: return cell_real(column->data.items[row].real);
  case DATUM_TEXT: return cell_text(column_bytes(column, row));
  case DATUM_BLOB: return (Cell){.type = SQLITE_BLOB, .text = column_bytes(column, row)};
  default: return NULL_CELL;
  }
}

Cell tree_cell(Task *task, void *pointer, size_t row, int column) {
  (void)task;
  const TreeRows *rows = pointer;
  const View *view = &rows->answer.view;
  column -= rows->argument_count;
  switch (column) {
  case NODE_ID: return cell_integer((int64_t)row);
  case NODE_PARENT_ID: return cell_index(view->parent[row]);
  case NODE_DEPTH: return cell_integer(view->depth[row]);
  case NODE_NAME: return datum_cell(&rows->tree->columns.items[TREE_NAME].column, view->frame[row]);
  case NODE_SELF: return amount_cell(view->columns[0].self, row);
  case NODE_CUMULATIVE: return amount_cell(view->columns[0].cumulative, row);
  case NODE_PARENT_CUMULATIVE:
    return view->parent[row] == NONE ? NULL_CELL
                                     : amount_cell(view->columns[0].cumulative, view->parent[row]);
  case NODE_X_START: return amount_cell(view->x_start, row);
  case NODE_X_END:
    return view->width.reals
               ? cell_real(view->x_start.reals[row] + view->width.reals[row])
               : cell_integer(view->x_start.integers[row] + view->width.integers[row]);
  default: break;
  }
  const TreeOutput *output = &rows->outputs[column - NODE_FURTHER];
  if (output->by_frame) return datum_cell(output->by_frame, view->frame[row]);
  return output->by_node ? datum_cell(output->by_node, row) : amount_cell(output->amounts, row);
}

void tree_clear(void *pointer) {
  TreeRows *rows = pointer;
  tree_answer_free(&rows->answer);
  memory_free(rows->outputs);
  cache_release(rows->tree);
}
