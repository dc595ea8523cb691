#include "analysis/table_tree.h"

#include <inttypes.h>

#include "analysis/view_amounts.h"
#include "base/sort.h"
#include "model/parents_first.h"

bool table_tree_add_column(Task *task, TableTree *tree, const char *name) {
  StringId id = pool_intern(task, &tree->names, text_of(name));
  return id && VECTOR_PUSH(task, &tree->columns, (TreeColumn){.name = id});
}

static bool find_hierarchy(Task *task, const TableTree *tree, Hierarchy *hierarchy) {
  const Column *ids = &tree->columns.items[TREE_ID].column;
  const Column *parents = &tree->columns.items[TREE_PARENT_ID].column;
  IdIndex index = {0};
  int64_t *parent_ids = NEW_UNSET(task, int64_t, tree->count);
  for (size_t row = 0; row < tree->count && task_tick(task, 1); row++) {
    id_index_add(task, &index, ids->data.items[row].integer);
    parent_ids[row] =
        parents->types.items[row] == DATUM_NULL ? NO_NUMBER : parents->data.items[row].integer;
  }
  if (task_ok(task)) parents_first(task, &index, parent_ids, hierarchy);
  memory_free(parent_ids);
  id_index_free(&index);
  return task_ok(task);
}

bool table_tree_link(Task *task, TableTree *tree) {
  Hierarchy hierarchy = {0};
  tree->count = tree->columns.items[TREE_ID].column.data.count;
  find_hierarchy(task, tree, &hierarchy);
  for (size_t i = 0; i < tree->columns.count && task_tick(task, tree->count); i++) {
    Column *column = &tree->columns.items[i].column;
    column_unify_numbers(column);
    if (!hierarchy.order) continue;
    column_reorder(task, &column->types.items, sizeof(uint8_t), hierarchy.order, tree->count);
    column_reorder(task, &column->data.items, sizeof(Datum), hierarchy.order, tree->count);
    column->types.capacity = column->data.capacity = tree->count;
  }
  tree->parent = hierarchy.parent;
  memory_free(hierarchy.order);
  return task_ok(task);
}

void table_tree_free(TableTree *tree) {
  for (size_t i = 0; i < KEPT_GROUPINGS; i++)
    tree_frames_free(&tree->groupings[i], tree->columns.count);
  for (size_t i = 0; i < tree->columns.count; i++) {
    column_free(&tree->columns.items[i].column);
    amounts_free(tree->columns.items[i].amounts);
  }
  VECTOR_FREE(&tree->columns);
  pool_free(&tree->names);
  memory_free(tree->parent);
  *tree = (TableTree){0};
}

bool table_tree_locate(Task *task, const TableTree *tree, size_t column, uint32_t row) {
  const char *name = table_tree_column_name(tree, column);
  if (row == NONE) return task_locate(task, "column '%.100s'", name);
  return task_locate(task, "column '%.100s' of the row with id %" PRId64, name,
                     tree->columns.items[TREE_ID].column.data.items[row].integer);
}

bool table_tree_require_numbers(Task *task, const TableTree *tree, size_t column) {
  const Column *values = &tree->columns.items[column].column;
  if (!column_has(values, DATUM_TEXT) && !column_has(values, DATUM_BLOB)) return true;
  uint32_t row = 0;
  while (values->types.items[row] < DATUM_TEXT) row++;
  if (values->types.items[row] == DATUM_BLOB)
    task_fail(task, "a BLOB is not a number");
  else
    task_fail(task, "'%.*s' is text, not a number", TEXT_SHOWN(column_bytes(values, row)));
  return table_tree_locate(task, tree, column, row);
}

bool table_tree_prepare_amounts(Task *task, TableTree *tree, size_t column) {
  TreeColumn *target = &tree->columns.items[column];
  if (amounts_data(target->amounts)) return true;
  if (!table_tree_require_numbers(task, tree, column)) return false;
  const Column *values = &target->column;
  Datum sum = {0};
  Amounts total = column_has(values, DATUM_REAL) ? (Amounts){.reals = &sum.real}
                                                 : (Amounts){.integers = &sum.integer};
  Amounts amounts = amounts_like(task, total, tree->count);
  target->overflow_row = NONE;
  for (uint32_t row = 0; row < tree->count && task_tick(task, 1); row++) {
    Datum datum = values->data.items[row];
    if (amounts.reals) datum.real = column_as_real(values, row);
    amount_set_bits(amounts, row, datum.integer);
    if (datum.integer < 0) {
      NumberText room;
      task_fail(task, "%s is negative", column_as_text(values, row, &room).data);
      table_tree_locate(task, tree, column, row);
    } else if (target->overflow_row == NONE && amount_add(total, 0, amounts, row)) {
      target->overflow_row = row;
    }
  }
  if (task_ok(task))
    target->amounts = amounts;
  else
    amounts_free(amounts);
  return task_ok(task);
}
