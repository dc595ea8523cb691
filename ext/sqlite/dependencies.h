// Which databases a load reads, and whether these are still as they were.
//
// SQLite does not say what a view reads, so each statement's EXPLAIN listing is looked through.
// That listing may change with any version: whatever is not recognised in it means "do not keep
// this".
#pragma once

#include "sqlite/call.h"

typedef struct {
  int database; // as sqlite3_db_name numbers them
  unsigned data_version;
  // Otherwise it was only searched for names. It is then never locked, so that another connection's
  // hold on it blocks nothing, and its version is the last that this connection has seen.
  bool is_read;
  sqlite3_stmt *hold; // keeps it from changing while the load goes on
} Dependency;

typedef struct {
  VECTOR(Dependency) databases;
  int searched_count; // how many databases there were, if the load searched them; else 0
  bool is_volatile;   // results may change with no trace that we could see
} Dependencies;

// Main and temp must be held still for all of these. Between the first two, the statements that the
// call prepares are noted. `schema` is the one database that the load looks in, or NULL.
void dependencies_start(Call *call, Dependencies *dependencies, const char *schema);
void dependencies_finish(Call *call, Dependencies *dependencies);
bool dependencies_hold(Call *call, const Dependencies *dependencies);
void dependencies_free(Dependencies *dependencies);
