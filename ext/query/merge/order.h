// An order for the parts of a merge that their content alone decides.
#pragma once

#include "model/profile.h"

// Renumbers the callsites so that siblings are in order, also in `rows`, and sorts the metadata.
// Gives the rows in order of origin, for the caller to free.
uint32_t *merge_put_in_order(Task *task, Profile *profile, Series *rows);
