#include "connection.h"

#include "flamegraph.h"

enum { MOST_HEAP_BYTES = 256 << 20 };

sqlite3 *connection_open(sqlite3 *original) {
  sqlite3_hard_heap_limit64(MOST_HEAP_BYTES);
  sqlite3_auto_extension((void (*)(void))sqlite3_flamegraph_init);
  sqlite3 *db = NULL;
  EXPECT(sqlite3_open(":memory:", &db) == SQLITE_OK);
  if (!original) return db;
  sqlite3_backup *backup = sqlite3_backup_init(db, "main", original, "main");
  EXPECT(sqlite3_backup_step(backup, -1) == SQLITE_DONE);
  sqlite3_backup_finish(backup);
  return db;
}

void connection_close(sqlite3 *db, sqlite3_int64 memory_before) {
  EXPECT(sqlite3_close(db) == SQLITE_OK);
  EXPECT(sqlite3_memory_used() <= memory_before);
}

void connection_set_up(sqlite3 *db, const char *sql) {
  if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK) finding("%s", sqlite3_errmsg(db));
}

void connection_import_profiles(sqlite3 *db) {
  connection_set_up(db, "SELECT flamegraph_import(CAST('"
                        "app 7/7 [000] 0.000001: 10 cycles:\n"
                        "\t10 _Z4leafv+0x1 (inlined)\n\t10 parse+0x1 (/bin/app)\n  parse.c:12\n"
                        "\t20 parse+0x2 (/bin/app)\n\t30 main+0x2 (/bin/app)\n\n"
                        "worker 7/8 [001] 0.000002: 30 cycles:\n"
                        "\t40 [unknown] (/lib/libc.so)\n\t30 main+0x2 (/bin/app)\n\n"
                        "not a sample\n\n"
                        "other 9/9 [001] 0.000003: 5 faults:\n\t30 main+0x2 (/bin/app)\n\n"
                        "app 7/7 [000] 0.000004: 20 cycles:\n\t30 main+0x2 (/bin/app)\n\n"
                        "' AS BLOB), 'timed');"
                        "SELECT flamegraph_import(CAST('"
                        "v 10400 3\nX app\ns 3 app\ns 4 main\ns 4 grow\ns 3 a.c\n"
                        "i 10 1 2 4 3\ni 20 1 3 4 9\nt 1 0\nt 2 1\na 40 2\na 8 1\n"
                        "+ 0\n+ 1\nc 1\n+ 0\n- 0\nc 2\n' AS BLOB), 'heap');"
                        "SELECT flamegraph_import(CAST('main;a;b;a 1.5\nmain;b -2\n<c> 3\n' "
                        "AS BLOB), 'fractions');");
}

bool statement_drain(sqlite3_stmt *statement) {
  while (sqlite3_step(statement) == SQLITE_ROW)
    for (int column = 0; column < sqlite3_column_count(statement); column++)
      sqlite3_column_blob(statement, column);
  int code = sqlite3_reset(statement);
  if (code != SQLITE_OK && code != SQLITE_ERROR && code != SQLITE_NOMEM && code != SQLITE_TOOBIG &&
      code != SQLITE_CONSTRAINT && code != SQLITE_MISMATCH)
    finding("%s: %s", sqlite3_sql(statement), sqlite3_errmsg(sqlite3_db_handle(statement)));
  return code == SQLITE_OK;
}
