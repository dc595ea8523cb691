// The four columns that describe a function, wherever they stand.
#pragma once

#include "query/calls/functions.h"
#include "sqlite/cell.h"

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
