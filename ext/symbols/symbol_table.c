#include "symbols/symbol_table.h"

#include "base/sort.h"

// Bounds a search among ranges that overlap.
enum { MOST_CANDIDATES = 1024 };

Text symbol_table_name(const SymbolTable *table, const SymbolRange *range) {
  return range ? (Text){table->names.data + range->name_start, range->name_size} : (Text){0};
}

bool symbol_table_add(SymbolTable *table, SymbolRange range, Text name) {
  Task *task = table->names.task;
  if (!name.size) return task_tick(task, 1);
  range.name_start = (uint32_t)table->names.size;
  range.name_size = (uint32_t)name.size;
  buffer_append(&table->names, name);
  return task_tick(task, 1) && VECTOR_PUSH(task, &table->ranges, range);
}

static bool sort_ranges(SymbolTable *table) {
  Task *task = table->names.task;
  size_t count = table->ranges.count;
  size_t sorted = 1;
  while (sorted < count &&
         table->ranges.items[sorted - 1].start <= table->ranges.items[sorted].start)
    sorted++;
  if (sorted >= count) return true;
  int64_t *keys = NEW_UNSET(task, int64_t, count);
  if (!keys) return false;
  for (size_t i = 0; i < count; i++) keys[i] = address_key(table->ranges.items[i].start);
  uint32_t *order = sort_by_key(task, keys, count);
  if (order && column_reorder(task, &table->ranges.items, sizeof(SymbolRange), order, count))
    table->ranges.capacity = count;
  memory_free(order);
  memory_free(keys);
  return task_ok(task);
}

bool symbol_table_seal(SymbolTable *table) {
  size_t count = table->ranges.count;
  if (!sort_ranges(table) || !memory_resize(table->names.task, &table->reach, count, 8))
    return false;
  uint64_t reach = 0;
  for (size_t i = 0; i < count; i++) {
    SymbolRange *range = &table->ranges.items[i];
    if (range->is_unsized && i + 1 < count && range[1].start < range->end)
      range->end = range[1].start;
    // A label at the very start of a function ends with it.
    if (range->is_unsized && i && range[-1].start == range->start && range[-1].end > range->start)
      range->end = range[-1].end;
    if (range->end > reach) reach = range->end;
    table->reach[i] = reach;
  }
  return true;
}

static size_t leading_underscores(Text name) {
  size_t count = 0;
  while (count < name.size && name.data[count] == '_') count++;
  return count;
}

// Whether `a`, which stands before `b`, is the better name for an address that both cover.
static bool is_preferred(const SymbolTable *table, const SymbolRange *a, const SymbolRange *b) {
  if (table->latest_wins) return a->name_start > b->name_start;
  if (a->is_unsized != b->is_unsized) return b->is_unsized;
  if (a->binding != b->binding) return a->binding > b->binding;
  size_t a_underscores = leading_underscores(symbol_table_name(table, a));
  size_t b_underscores = leading_underscores(symbol_table_name(table, b));
  if (a_underscores != b_underscores) return a_underscores < b_underscores;
  return a->name_size >= b->name_size;
}

const SymbolRange *symbol_table_find(const SymbolTable *table, uint64_t address) {
  const SymbolRange *ranges = table->ranges.items, *best = NULL;
  size_t after = 0;
  for (size_t high = table->reach ? table->ranges.count : 0; after < high;) {
    size_t middle = after + (high - after) / 2;
    if (ranges[middle].start <= address)
      after = middle + 1;
    else
      high = middle;
  }
  for (size_t i = after; i && after - i < MOST_CANDIDATES && table->reach[i - 1] > address; i--) {
    const SymbolRange *range = &ranges[i - 1];
    // A label inside a function gives way to the function.
    if (best && !table->latest_wins && !best->is_unsized && range->start < best->start) break;
    if (range->end > address && (!best || is_preferred(table, range, best))) best = range;
  }
  return best;
}

uint64_t symbol_table_address_of(const SymbolTable *table, Text name) {
  for (size_t i = 0; i < table->ranges.count; i++)
    if (text_equals(symbol_table_name(table, &table->ranges.items[i]), name))
      return table->ranges.items[i].start;
  return 0;
}

void symbol_table_free(SymbolTable *table) {
  buffer_free(&table->names);
  VECTOR_FREE(&table->ranges);
  memory_free(table->reach);
  table->reach = NULL;
}
