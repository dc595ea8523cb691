// Gathers a column over the rows behind each node of a view.
#pragma once

#include "query/table/column.h"

typedef enum { AGGREGATE_SUM, AGGREGATE_CONCAT, AGGREGATE_ONE_OR_SUMMARY } AggregateMode;

// The kept rows behind each node, in order.
typedef struct {
  size_t node_count;
  uint32_t *starts; // by node, and one more: positions in `rows`
  uint32_t *rows;
  uint32_t *next_folded; // by row: leads from a kept row through those that hide_frame gave it
} Members;

// The view must have a trace. Call members_free whatever happens.
bool members_find(Task *task, const View *view, const uint32_t *parent, size_t row_count,
                  Members *members);
void members_free(Members *members);

// Appends a value for each node to `output`. A sum needs a column of numbers; if it overflows,
// *failed_row is the row at which it did.
bool aggregate_column(Task *task, const Members *members, const Column *input, AggregateMode mode,
                      Column *output, uint32_t *failed_row);
