// What the machine that we run on knows of a recording: its files, whether it runs the recorded
// kernel, and the symbols that it keeps as lines of text, in kallsyms and perf-PID.map.
#pragma once

#include "base/os.h"
#include "symbols/libraries.h"

// Gives the path's text, which is empty if it does not fit.
const char *path_printf(Path *path, const char *format, ...) PRINTF_LIKE(2);
// A file in the folder that perf's build-id cache has for an id: under `symfs`, else the user's.
const char *path_in_cache(Path *path, const char *symfs, Text build_id, const char *name);

// Opens a regular file of at least this size, and never a device or pipe. -1 otherwise, with errno
// set: to EINVAL for the wrong kind or size.
int host_open(const char *path, uint64_t least_size);

// Whether the recording has the running kernel's build id, or without one its release and host.
bool host_runs_recorded_kernel(const Libraries *libraries);

// ---- Lists of symbols.

typedef struct {
  SymbolTable table;
  uint64_t shift;    // added to a recorded address to find its symbol
  const char *cause; // why there are none, or NULL
} KernelSymbols;

// A list of the kernel's that is read before it is needed. Zeroed, there is none.
typedef struct {
  Path path;
  SymbolTable table; // empty if the list could not be read
} KernelList;

// Sets the path to the one that kernel_symbols_load is likely to read. False if there is none.
bool kernel_list_choose(const Libraries *libraries, KernelList *list);
void kernel_list_read(Task *task, KernelList *list);

// Takes them from the option, the recording, perf's cache or the running kernel. Fails only for an
// option that cannot be used. It takes over the table of `read_ahead` if that has the path
// that it wants. Free the table whatever happens.
bool kernel_symbols_load(Task *task, const Libraries *libraries, bool wants_modules,
                         KernelList *read_ahead, KernelSymbols *symbols);
// The name at an address of the kernel, or of a module with this path. Its data may be NULL.
Text kernel_symbols_find(const KernelSymbols *symbols, Text module_path, uint64_t address);

// Fills and seals the table, or else blames the library.
bool jit_symbols_load(const Libraries *libraries, Library *library, SymbolTable *table);
