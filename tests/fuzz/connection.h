// A connection with the extension, for the targets that go through SQL.
#pragma once

#include <sqlite3.h>

#include "fuzz.h"

// A copy in memory of `original`, or an empty database for NULL.
sqlite3 *connection_open(sqlite3 *original);
// Finds a leak in what the connection allocated, given sqlite3_memory_used() from before it opened.
void connection_close(sqlite3 *db, sqlite3_int64 memory_before);

// Runs statements that must succeed.
void connection_set_up(sqlite3 *db, const char *sql);
// Imports the profiles `timed`, `heap` and `fractions`, which between them fill every table.
void connection_import_profiles(sqlite3 *db);

// Reads every cell of a prepared statement, and resets it. False after an orderly error; any other
// result code is a finding.
bool statement_drain(sqlite3_stmt *statement);
