// A Firefox Profiler file as it is written, before any index is followed. Its tables refer to one
// another and come in any order, so they are gathered first.
//
// The Gecko form has rows and a schema, the processed form has columns. Both end up as columns.
#pragma once

#include "io/json.h"
#include "model/builder.h"

// Times are milliseconds and weights may be fractions, so both are kept in millionths.
// CPU times are in microseconds or nanoseconds, and are kept in thousandths.
enum { MILLIONTH_DIGITS = 6, CPU_DIGITS = 3 };

#define ONE_MILLION 1000000

typedef struct {
  Numbers cells; // NO_NUMBER for null
  uint64_t offset;
} FirefoxColumn;

// NO_NUMBER too where the column is short or missing.
static inline int64_t column_cell(const FirefoxColumn *column, size_t row) {
  return row < column->cells.count ? column->cells.items[row] : NO_NUMBER;
}

typedef enum {
  STACK_FRAME,
  STACK_PREFIX,
  STACK_PREFIX_OFFSET,
  STACK_CATEGORY,
  FRAME_LOCATION, // Gecko's, in place of FRAME_FUNCTION
  FRAME_FUNCTION,
  FRAME_ADDRESS,
  FRAME_LIBRARY,
  FRAME_INLINE_DEPTH,
  FRAME_LINE,
  FRAME_COLUMN,
  FRAME_CATEGORY,
  FUNCTION_NAME,
  FUNCTION_RESOURCE,
  FUNCTION_FILE,
  FUNCTION_SOURCE,
  FUNCTION_LINE,
  FUNCTION_COLUMN,
  RESOURCE_NAME,
  RESOURCE_LIBRARY,
  SOURCE_FILE,
  STACK_COLUMNS
} StackColumn;

typedef enum {
  EVENT_STACK,
  EVENT_TIME,
  EVENT_TIME_DELTA,
  EVENT_WEIGHT,
  EVENT_CPU,
  EVENT_COLUMNS
} EventColumn;

// What the rows of a table weigh. Each is a metric, and the first that a file has is the default.
typedef enum {
  WEIGHT_SAMPLES,
  WEIGHT_TIME,
  WEIGHT_BYTES,
  WEIGHT_SCRIPT_ALLOCATIONS,
  WEIGHT_OBJECTS,
  WEIGHT_NATIVE_ALLOCATIONS,
  WEIGHT_KINDS
} WeightKind;

// A thread's samples or allocations.
typedef struct {
  FirefoxColumn columns[EVENT_COLUMNS];
  WeightKind kind;
} EventTable;

typedef struct {
  StringId path, build_id;    // the profile's strings
  int64_t start, end, offset; // in memory; only the Gecko form needs them
} ListedLibrary;

typedef VECTOR(ListedLibrary) LibraryList;

// A run of the document's strings.
typedef struct {
  StringId first;
  uint32_t count;
} StringRun;

// A thread's own, or from version 60 those that all share.
typedef struct {
  FirefoxColumn columns[STACK_COLUMNS];
  StringRun strings;
} StackTables;

enum { THREAD_SAMPLES, THREAD_SCRIPT_ALLOCATIONS, THREAD_NATIVE_ALLOCATIONS, THREAD_TABLES };

typedef struct {
  uint32_t part;
  StringId name, process_name, pid, tid; // the profile's strings
  EventTable events[THREAD_TABLES];
  StackTables tables;
  LibraryList libraries; // before version 41
} ListedThread;

// The outermost profile, or one that it holds for another process.
typedef struct {
  int64_t start_time;   // NO_NUMBER if it has none
  int64_t cpu_divisor;  // from EVENT_CPU to nanoseconds; 0 if that is no time
  bool times_are_bytes; // as in a profile of a file's size
  bool is_from_vernier;
  Indices categories; // their names, as the profile's strings
  LibraryList libraries;
} FirefoxPart;

// Start with `{.builder = builder}`.
typedef struct {
  Builder *builder;
  Json json;
  Pool strings; // most belong to markers, and never reach the profile
  VECTOR(FirefoxPart) parts;
  VECTOR(ListedThread) threads; // those that have events
  StackTables shared;
  IntMap process_names; // by pid: some files name a process in its main thread only
  int64_t start_time;   // of the first part that has one
} Document;

bool firefox_document_read(Document *document, Input *input);
void firefox_document_free(Document *document);

// ---- tables.c

// Each reads the current member of a thread or of `shared`, if it is such a table.
void stack_tables_read_member(Document *document, StackTables *tables);
void event_table_read(Json *json, EventTable *table);
void table_columns_free(FirefoxColumn *columns, size_t count);
