// Names for ranges of addresses, from whichever source.
#pragma once

#include "base/buffer.h"

// A bound for kernel symbols, which come without sizes.
enum { LARGEST_KERNEL_FUNCTION = 1 << 20 };

typedef enum { BINDING_WEAK, BINDING_LOCAL, BINDING_GLOBAL } Binding;

typedef struct {
  uint64_t start, end;
  uint32_t name_start, name_size; // in the table's names
  uint8_t binding;
  bool is_unsized; // it ends where the next one starts, and at `end` at the latest
} SymbolRange;

// Start with `{.names.task = task}`; add symbols, seal, then find.
typedef struct {
  Buffer names;
  VECTOR(SymbolRange) ranges;
  bool latest_wins; // of overlapping ranges; otherwise the innermost does
  uint64_t *reach;  // the highest end among the ranges up to each index
} SymbolTable;

bool symbol_table_add(SymbolTable *table, SymbolRange range, Text name);
bool symbol_table_seal(SymbolTable *table);
// The symbol at an address, or NULL. Among aliases it is perf's choice.
const SymbolRange *symbol_table_find(const SymbolTable *table, uint64_t address);
// Its data is NULL if `range` is.
Text symbol_table_name(const SymbolTable *table, const SymbolRange *range);
// The address of the first symbol with this name, or 0.
uint64_t symbol_table_address_of(const SymbolTable *table, Text name);
void symbol_table_free(SymbolTable *table);

// Addresses as keys for base/sort.h, which orders signed numbers.
static inline int64_t address_key(uint64_t address) {
  return (int64_t)(address ^ (uint64_t)1 << 63);
}
