// A library's ELF file and debug information. In a build without libdw there is never one.
// One thread at a time may use a binary.
#pragma once

#include "symbols/libraries.h"

// What is known of each of a list of addresses. Strings are ids in `strings`.
typedef struct {
  Pool strings;
  Frame *frames; // only their names and symbols
  VECTOR(Symbol) symbols;
} Answers;

// The binary that the library was mapped from, looked for once. NULL if no file can be trusted to
// be it; the library then has the cause.
Binary *library_binary(Task *task, const Libraries *libraries, Library *library);
// Looks for the file with this recorded path and build id, and reads what is slow to read in it.
// NULL if it is not found, or only its debug file is.
Binary *binary_preload(Task *task, const char *symfs, Text path, Text build_id);
void binary_close(Binary *binary);

// The address that symbols and debug information give to an offset in the file, or 0.
uint64_t binary_address(const Binary *binary, uint64_t file_offset);
// The same for the start of its first segment.
uint64_t binary_image_start(const Binary *binary);

// The symbols and PLT entries, read once and kept with the binary. NULL on failure.
const SymbolTable *binary_symbols(Task *task, Binary *binary);

// Gives the answers their source lines and inlined functions, where there is debug information.
bool binary_add_lines(Task *task, Binary *binary, const uint64_t *addresses, size_t count,
                      Answers *answers);
