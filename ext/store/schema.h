// The store's tables, as sql/schema.sql defines them.
#pragma once

#include <stdbool.h>

#define CREATE_TABLE "CREATE TABLE IF NOT EXISTS "

typedef struct {
  char name[32];
  const char *definition; // what follows CREATE_TABLE, up to the end of the file
} StoreTable;

// Moves on to the next table, or from a zeroed one to the first. False after the last.
bool store_table_next(StoreTable *table);
