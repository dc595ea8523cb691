#include "functions/columns.h"

Cell path_cell(Task *task, NodePath *path, const View *view, const Functions *functions,
               size_t node) {
  if (!trie_path(task, &(Trie){.parent = view->parent}, (uint32_t)node, &path->nodes))
    return NULL_CELL;
  Buffer *json = &path->json;
  json->task = task;
  json->size = 0;
  for (size_t i = 0; i < path->nodes.count; i++) {
    buffer_append_char(json, i ? ',' : '[');
    buffer_append_json(json, functions->items[view->frame[path->nodes.items[i]]].name);
  }
  buffer_append_char(json, ']');
  return cell_text(buffer_text(json));
}

void path_free(NodePath *path) {
  VECTOR_FREE(&path->nodes);
  buffer_free(&path->json);
}
