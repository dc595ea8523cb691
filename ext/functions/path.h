// The hidden column `path` of a view: the names from the root down, as a JSON array.
#pragma once

#include "query/calls/functions.h"
#include "sqlite/cell.h"

// Room for one path at a time. Zeroed, it is ready for use.
typedef struct {
  Indices nodes;
  Buffer json;
} NodePath;

// The view's frames are indices of `functions`.
Cell path_cell(Task *task, NodePath *path, const View *view, const Functions *functions,
               size_t node);
void path_free(NodePath *path);
