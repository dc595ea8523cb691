// Columns that several table functions share.
#pragma once

#include "query/calls/functions.h"
#include "sqlite/values.h"

// ---- The four that describe a function.

#define FUNCTION_COLUMNS "name TEXT, map_name TEXT, source_file TEXT, line_number INTEGER"
enum { FUNCTION_COLUMN_COUNT = 4 };

// `offset` counts from the column `name`.
static inline Cell function_cell(const Function *function, int offset) {
  switch (offset) {
  case 0: return cell_text(function->name);
  case 1: return cell_text(function->map_name);
  case 2: return cell_text(function->source_file);
  default: return cell_number(function->line);
  }
}

// For the hidden column `address`, which is NULL except at that granularity.
static inline Cell address_cell(const Function *function) {
  return function->address ? cell_integer((int64_t)function->address) : NULL_CELL;
}

// ---- The hidden column `path`: the names from the root down, as a JSON array.

// Room for one path at a time. Zeroed, it is ready for use.
typedef struct {
  Indices nodes;
  Buffer json;
} NodePath;

// The view's frames are indices of `functions`.
Cell path_cell(Task *task, NodePath *path, const View *view, const Functions *functions,
               size_t node);
void path_free(NodePath *path);
