#include "query/table/column.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/int_map.h"

void column_unify_numbers(Column *column) {
  if (!column_has(column, DATUM_INTEGER) || !column_has(column, DATUM_REAL)) return;
  for (size_t row = 0; row < column->data.count; row++) {
    Datum *datum = &column->data.items[row];
    double real = (double)datum->integer;
    if (column->types.items[row] != DATUM_INTEGER || real >= 0x1p63 ||
        (int64_t)real != datum->integer)
      continue;
    column->types.items[row] = DATUM_REAL;
    datum->real = real;
  }
}

// printf spells the point as the host's locale does, in one byte or several.
static Text real_text(double real, NumberText *room) {
  char *digits = room->digits;
  (void)snprintf(digits, sizeof room->digits, "%.15g", real);
  char *point = digits + strspn(digits, "-+0123456789einf");
  const char *fraction = point + strcspn(point, "0123456789");
  if (*point) {
    *point = '.';
    memmove(point + 1, fraction, strlen(fraction) + 1);
  }
  return text_of(digits);
}

Text column_as_text(const Column *column, size_t row, NumberText *room) {
  Datum datum = column->data.items[row];
  if (column->types.items[row] == DATUM_REAL) return real_text(datum.real, room);
  if (column->types.items[row] != DATUM_INTEGER) return column_bytes(column, row);
  (void)snprintf(room->digits, sizeof room->digits, "%" PRId64, datum.integer);
  return text_of(room->digits);
}

uint32_t *column_encode(Task *task, const Column *column, size_t *limit) {
  uint32_t *codes = NEW_UNSET(task, uint32_t, column->data.count);
  IntMap seen[DATUM_BLOB + 1] = {0};
  uint32_t fresh = (uint32_t)pool_id_limit(&column->strings);
  for (size_t row = 0; row < column->data.count && task_tick(task, 1); row++) {
    DatumType type = column->types.items[row];
    uint64_t bits = (uint64_t)column->data.items[row].integer;
    bool is_its_own = type == DATUM_NULL || type == DATUM_TEXT;
    codes[row] = is_its_own ? (uint32_t)bits : int_map_intern(task, &seen[type], bits, fresh);
    fresh += codes[row] == fresh;
  }
  for (size_t type = 0; type < COUNT_OF(seen); type++) int_map_free(&seen[type]);
  *limit = fresh;
  if (task_ok(task)) return codes;
  memory_free(codes);
  return NULL;
}

void column_free(Column *column) {
  VECTOR_FREE(&column->types);
  VECTOR_FREE(&column->data);
  pool_free(&column->strings);
  *column = (Column){0};
}
