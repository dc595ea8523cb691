// Links the extension in, and prints the hottest function of the profile that it is given.
#include <flamegraph.h>
#include <stdio.h>

int main(int count, char **arguments) {
  if (count != 2) return 2;
  sqlite3_auto_extension((void (*)(void))sqlite3_flamegraph_init);
  sqlite3 *db = NULL;
  sqlite3_stmt *top = NULL;
  sqlite3_open(":memory:", &db);
  sqlite3_prepare_v2(db, "SELECT name, self_samples FROM flamegraph_top(flamegraph_open(?))", -1,
                     &top, NULL);
  int found = top && sqlite3_bind_text(top, 1, arguments[1], -1, SQLITE_STATIC) == SQLITE_OK &&
              sqlite3_step(top) == SQLITE_ROW;
  if (found)
    printf("%s %s %d\n", FLAMEGRAPH_VERSION, sqlite3_column_text(top, 0),
           sqlite3_column_int(top, 1));
  else
    (void)fprintf(stderr, "%s\n", sqlite3_errmsg(db));
  sqlite3_finalize(top);
  return sqlite3_close(db) != SQLITE_OK || !found;
}
