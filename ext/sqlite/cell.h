// One value of a result.
#pragma once

#include "model/profile.h"
#include "sqlite/call.h"

typedef struct {
  int type; // SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_BLOB; 0 for NULL
  union {
    int64_t integer;
    double real;
    Text text; // borrowed until the next cell is asked for
  };
} Cell;

#define NULL_CELL ((Cell){0})

static inline Cell cell_integer(int64_t integer) {
  return (Cell){.type = SQLITE_INTEGER, .integer = integer};
}
static inline Cell cell_real(double real) { return (Cell){.type = SQLITE_FLOAT, .real = real}; }
// These give NULL for NO_NUMBER, for NONE, and for a text whose data is NULL.
static inline Cell cell_number(int64_t number) {
  return number == NO_NUMBER ? NULL_CELL : cell_integer(number);
}
static inline Cell cell_index(uint32_t index) {
  return index == NONE ? NULL_CELL : cell_integer(index);
}
static inline Cell cell_text(Text text) {
  return text.data ? (Cell){.type = SQLITE_TEXT, .text = text} : NULL_CELL;
}
// A metric's value: a real if the metric has fractions.
static inline Cell cell_amount(int64_t value, unsigned decimals) {
  return decimals ? cell_real((double)value / (double)power_of_ten(decimals)) : cell_integer(value);
}
// A share from 0 to 100; 0 of a total of nothing.
static inline Cell cell_percentage(int64_t part, int64_t total) {
  return cell_real(total ? 100.0 * ((double)part / (double)total) : 0.0);
}
