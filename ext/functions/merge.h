// What the aggregates that make profiles share.
#pragma once

#include "query/merge/merge.h"
#include "sqlite/options.h"

// The options of the latest row. Zeroed, there has been none.
typedef struct {
  Options options;
  Buffer json;
  bool is_parsed;
} RowOptions;

// Parses the options unless they are those of the row before. *changed says which.
bool row_options_update(Call *call, sqlite3_value *argument, RowOptions *row, bool *changed);
void row_options_free(RowOptions *row);

// Finishes the merge, and makes it the result.
bool result_merge(Task *task, sqlite3_context *context, Merge *merge);
