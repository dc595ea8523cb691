// Symbols that come as lines of text: the kernel's kallsyms, and a JIT compiler's perf-PID.map.
#pragma once

#include "symbols/libraries.h"

typedef struct {
  SymbolTable table;
  uint64_t shift;    // added to a recorded address to find its symbol
  const char *cause; // why there are none, or NULL
} KernelSymbols;

// Takes them from the option, the recording, perf's cache or the running kernel. Fails only for an
// option that cannot be used. Free the table whatever happens.
bool kernel_symbols_load(Task *task, const Libraries *libraries, bool wants_modules,
                         KernelSymbols *symbols);
// The name at an address of the kernel, or of a module with this path. Its data may be NULL.
Text kernel_symbols_find(const KernelSymbols *symbols, Text module_path, uint64_t address);

// Fills and seals the table, or else blames the library.
bool jit_symbols_load(const Libraries *libraries, Library *library, SymbolTable *table);
