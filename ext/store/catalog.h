// Where the store is, and which profiles it holds.
#pragma once

#include "sqlite/call.h"

#define STORE_FORMAT_VERSION 1

// The tables in which a profile has a range of ids.
typedef enum {
  TABLE_PROCESS,
  TABLE_THREAD,
  TABLE_LABEL,
  TABLE_MAPPING,
  TABLE_SYMBOL,
  TABLE_FRAME,
  TABLE_CALLSITE,
  TABLE_PERF_SAMPLE,
  TABLE_OTHER_SAMPLE,
  TABLE_ALLOCATION,
  RANGED_TABLE_COUNT
} RangedTable;

const char *table_name(RangedTable table);
const char *table_id_column(RangedTable table);

// Both ends are included.
typedef struct {
  int64_t first, last;
} IdRange;

typedef struct {
  char *schema; // for sqlite3_free; NULL if no database has profile tables and none was named
  bool has_tables;
  bool is_store; // the tables are ours
} Location;

// The named database, or else the only one with profile tables. Refuses a store of a newer format.
bool catalog_locate(Call *call, const char *schema, Location *location);
bool catalog_has_table(Call *call, const char *schema, const char *table);
// The database in which SQLite's usual lookup finds the table, or NULL.
const char *catalog_lookup(Call *call, const char *table);
// Fails for a store of a newer format.
bool catalog_is_store(Call *call, const char *schema);
// Our statements count as the user's own, so SQLite would let them read a virtual table that opens
// files, which it denies to a database's views. `schema` is NULL for the usual lookup.
bool catalog_check_not_virtual(Call *call, const char *schema, const char *table);
bool catalog_has_profile(Call *call, const Location *location, const char *name);
// Fails with a message that lists the profiles.
bool catalog_unknown_profile(Call *call, const Location *location, const char *name);
// The name of the only profile, for sqlite3_free. NULL if there is none; several are an error.
char *catalog_only_profile(Call *call, const Location *location);
// A table in which the profile has no rows gets an empty range.
bool catalog_ranges(Call *call, const char *schema, const char *name,
                    IdRange ranges[RANGED_TABLE_COUNT]);
// The table of this name, or RANGED_TABLE_COUNT.
RangedTable table_named(Text name);
