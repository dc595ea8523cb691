// Which databases some statements read, and whether these are still as they were.
#pragma once

#include "sqlite/call.h"

typedef struct {
  int database; // as sqlite3_db_name numbers them
  unsigned data_version;
} Dependency;

typedef struct {
  VECTOR(Dependency) databases;
  bool is_volatile; // results may change with no trace that we could see
} Dependencies;

// Both need a read transaction to be open on every database.
void dependencies_add(Call *call, Dependencies *dependencies, sqlite3_stmt *statement);
bool dependencies_hold(sqlite3 *db, const Dependencies *dependencies);
