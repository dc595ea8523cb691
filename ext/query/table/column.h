// A column of a user's table, in which every value has a type of its own.
#pragma once

#include "base/pool.h"
#include "view/view.h"

typedef enum { DATUM_NULL, DATUM_INTEGER, DATUM_REAL, DATUM_TEXT, DATUM_BLOB } DatumType;

typedef union {
  int64_t integer; // also the id of a text or BLOB in the column's pool, and 0 for NULL
  double real;
} Datum;

// A zeroed column is empty.
typedef struct {
  VECTOR(uint8_t) types;
  VECTOR(Datum) data;
  unsigned types_seen; // a bit for each
  Pool strings;
} Column;

static inline bool column_append(Task *task, Column *column, DatumType type, Datum datum) {
  column->types_seen |= 1U << type;
  return VECTOR_PUSH(task, &column->types, (uint8_t)type) &&
         VECTOR_PUSH(task, &column->data, datum);
}

static inline bool column_append_bytes(Task *task, Column *column, DatumType type, Text bytes) {
  StringId id = pool_intern(task, &column->strings, bytes);
  return id && column_append(task, column, type, (Datum){id});
}

static inline bool column_has(const Column *column, DatumType type) {
  return column->types_seen >> type & 1;
}

static inline Text column_bytes(const Column *column, size_t row) {
  return pool_text(&column->strings, (StringId)column->data.items[row].integer);
}

// A number as a real; 0 for NULL.
static inline double column_as_real(const Column *column, size_t row) {
  Datum datum = column->data.items[row];
  return column->types.items[row] == DATUM_REAL ? datum.real : (double)datum.integer;
}

// Where integers and reals are mixed, makes a real of each integer that has an exact one.
void column_unify_numbers(Column *column);

typedef struct {
  char digits[48];
} NumberText;

// A value as text, reals as `%.15g`. The data is NULL for NULL, and may point into `room`.
Text column_as_text(const Column *column, size_t row, NumberText *room);

// By row: a number below *limit that equal values share, 0 for NULL. The caller frees them.
uint32_t *column_encode(Task *task, const Column *column, size_t *limit);

void column_free(Column *column);
