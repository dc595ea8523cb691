// Everything that the recorded processes mapped, and the addresses in each that stacks contain.
#pragma once

#include "model/builder.h"
#include "symbols/symbol_table.h"

#define KERNEL_NAME "[kernel.kallsyms]"

// Addresses are offsets in the file for the first two kinds, and absolute for the others.
typedef enum {
  LIBRARY_FILE,
  LIBRARY_VDSO,
  LIBRARY_JIT,
  LIBRARY_KERNEL,
  LIBRARY_MODULE,
  LIBRARY_OTHER, // only the recording itself can have its symbols
  LIBRARY_UNMAPPED,
} LibraryKind;

// What tells libraries apart. It has no padding.
typedef struct {
  uint64_t inode, generation; // 0 if unknown
  StringId path, build_id;
  uint32_t kind;
  uint32_t pid; // of JIT code
} LibraryKey;

typedef struct {
  uint32_t frame;
  bool is_return; // the address follows a call
} Location;

typedef struct Binary Binary;

enum { CAUSE_BYTES = 320 };

typedef struct {
  LibraryKey key;
  uint64_t start, end, file_offset; // of its first mapping of code
  bool has_code;
  bool has_namesake; // another file was at its path, earlier, later or in a container

  uint32_t mapping; // the profile's, or NONE before a stack has it
  IntMap frames[2]; // by is_return, then by address
  VECTOR(Location) locations;

  bool was_searched;
  StringId searched_build_id;
  Binary *binary; // NULL if none was found
  char *cause;    // why not, or NULL
} Library;

// What a recorder's own symbols count from.
typedef enum { SAVED_BY_ADDRESS, SAVED_BY_FILE_OFFSET, SAVED_BY_MAPPING_OFFSET } SavedBase;

typedef struct {
  SavedBase base;
  uint64_t shift; // added to such an address or offset to find its symbol
  SymbolTable table;
} SavedSymbols;

// Where symbols may be looked for. A path is NULL when it was not given.
typedef struct {
  const char *symfs, *kallsyms;
  bool may_open_files; // false for a recording that came as a BLOB
} SymbolSearch;

// Start with `{.builder = builder, .options = options}`.
typedef struct {
  Builder *builder;
  const SymbolSearch *options;
  bool counts_from_image; // a file's addresses count from its first segment in memory instead
  Pool keys;
  IntMap by_key;
  VECTOR(Library) list;
  Indices used;     // the libraries that stacks have, in order of first use
  IntMap build_ids; // by path
  VECTOR(SavedSymbols) saved;
  IntMap saved_by_path;
  StringId saved_kallsyms, kernel_build_id;
  // A symbol and its address in the recorded kernel, which is placed anew at each boot.
  StringId kernel_anchor;
  uint64_t kernel_anchor_address;
} Libraries;

static inline bool library_is_file(const Library *library) {
  return library->key.kind <= LIBRARY_VDSO;
}

// The library with this key, added if new. NONE on failure.
uint32_t libraries_intern(Libraries *libraries, LibraryKey key);

bool libraries_add_mapping(Libraries *libraries, uint32_t index);
// Call when a stack has an address in a library, before asking for its frame. The first call gives
// the profile a mapping, from what is known of the library at that time. NULL on failure.
static inline const Library *libraries_use(Libraries *libraries, uint32_t index) {
  const Library *library = &libraries->list.items[index];
  return library->mapping != NONE || libraries_add_mapping(libraries, index) ? library : NULL;
}

uint32_t libraries_add_frame(Libraries *libraries, Library *library, uint64_t address,
                             bool is_return);
// The profile's frame for an address, nameless as yet. Only in a file does it matter that an
// address follows a call, and only there may `is_return` be set. NONE on failure.
static inline uint32_t libraries_frame(Libraries *libraries, uint32_t index, uint64_t address,
                                       bool is_return) {
  Library *library = &libraries->list.items[index];
  uint32_t frame = int_map_get(&library->frames[is_return], address);
  return frame != NONE ? frame : libraries_add_frame(libraries, library, address, is_return);
}

enum { MOST_BUILD_ID_BYTES = 64 };

typedef struct {
  char hex[2 * MOST_BUILD_ID_BYTES + 1];
} BuildId;

BuildId build_id_from_bytes(Text bytes);
// Interns the bytes of a build id as hex. NO_STRING if all are zero.
StringId libraries_hex_id(Libraries *libraries, Text bytes);
// Notes the build id of a path, for mappings that do not give one.
bool libraries_set_build_id(Libraries *libraries, Text path, StringId build_id);
StringId library_build_id(const Libraries *libraries, const Library *library);
// Whether two ids in hex are the same, as far as perf's 20 bytes, padded with zeros, can tell.
// The first may also be a Breakpad id, which is made of 16 bytes of the other.
bool build_ids_agree(Text a, Text b);

// A new table for symbols that the recording itself has for a path. NULL on failure.
SymbolTable *libraries_save_symbols(Libraries *libraries, Text path, SavedBase base,
                                    uint64_t shift);
const SavedSymbols *library_saved_symbols(const Libraries *libraries, const Library *library);

static inline const char *library_path(const Libraries *libraries, const Library *library) {
  return pool_string(&libraries->builder->profile->strings, library->key.path);
}

// Notes why the library has no symbols, unless a cause is known already. Returns false.
bool library_blame(Task *task, Library *library, const char *format, ...) PRINTF_LIKE(3);

// The binaries must have been closed.
void libraries_free(Libraries *libraries);
