#include "store/schema.h"

#include <stdio.h>
#include <string.h>

static const unsigned char SCHEMA_SQL[] = {
#include "sql/schema.sql.inc"
    0};

bool store_table_next(StoreTable *table) {
  const char *sql =
      strstr(table->definition ? table->definition : (const char *)SCHEMA_SQL, CREATE_TABLE);
  if (!sql) return false;
  table->definition = sql += strlen(CREATE_TABLE);
  (void)snprintf(table->name, sizeof table->name, "%.*s", (int)strcspn(sql, "("), sql);
  return true;
}
