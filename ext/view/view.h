// The view engine: filters a forest of frames, merges it in one of four ways, and lays it out.
#pragma once

#include "view/types.h"

// `values` are the rows' own values, in one or more columns. Call view_free whatever happens.
bool view_build(Task *task, const Forest *forest, const Amounts *values, size_t column_count,
                const Filters *filters, const ViewSpec *spec, View *view);
void view_free(View *view);
