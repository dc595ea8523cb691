#include "sqlite/option_json.h"

#include "base/int_map.h"

enum { NODE_ID, NODE_PARENT, NODE_KEY, NODE_TYPE, NODE_ATOM };

static Text keep_column(Task *task, Pool *strings, sqlite3_stmt *row, int column) {
  return pool_text(strings, pool_intern(task, strings, column_text(task, row, column)));
}

static OptionNode read_node(Task *task, Pool *strings, sqlite3_stmt *row) {
  OptionNode node = {.key = keep_column(task, strings, row, NODE_KEY).data, .type = JSON_NUMBER};
  Text type = column_text(task, row, NODE_TYPE);
  node.is_boolean = text_equals(type, TEXT("true")) || text_equals(type, TEXT("false"));
  switch (sqlite3_column_type(row, NODE_ATOM)) {
  case SQLITE_INTEGER: node.value = cell_integer(sqlite3_column_int64(row, NODE_ATOM)); break;
  case SQLITE_FLOAT: node.value = cell_real(sqlite3_column_double(row, NODE_ATOM)); break;
  case SQLITE_TEXT:
    node.type = JSON_STRING;
    node.value = cell_text(keep_column(task, strings, row, NODE_ATOM));
    break;
  default:
    node.type = text_equals(type, TEXT("array"))    ? JSON_ARRAY
                : text_equals(type, TEXT("object")) ? JSON_OBJECT
                                                    : JSON_NULL;
  }
  return node;
}

const OptionNode *option_json_parse(Call *call, const char *json, Pool *strings,
                                    OptionNodes *nodes) {
  Task *task = &call->task;
  IntMap node_of_id = {0};
  Indices parents = {0};
  sqlite3_stmt *row =
      call_prepare(call, "SELECT id, parent, key, type, atom FROM temp.json_tree(?)");
  if (row) call_check(call, sqlite3_bind_text(row, 1, json, -1, SQLITE_STATIC));
  while (call_step(call, row) && task_tick(task, 16)) {
    uint32_t parent = int_map_get(&node_of_id, (uint64_t)sqlite3_column_int64(row, NODE_PARENT));
    OptionNode node = read_node(task, strings, row);
    if (int_map_set(task, &node_of_id, (uint64_t)sqlite3_column_int64(row, NODE_ID),
                    (uint32_t)nodes->count) &&
        VECTOR_PUSH(task, &parents, parent))
      (void)VECTOR_PUSH(task, nodes, node);
  }
  sqlite3_finalize(row);
  for (size_t i = task_ok(task) ? parents.count : 0; i > 1; i--) {
    OptionNode *parent = &nodes->items[parents.items[i - 1]];
    nodes->items[i - 1].next_sibling = parent->first_child;
    parent->first_child = &nodes->items[i - 1];
  }
  int_map_free(&node_of_id);
  memory_free(parents.items);
  return task_ok(task) ? nodes->items : NULL;
}
