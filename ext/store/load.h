// Profiles from tables, through the cache. Release each with cache_release.
#pragma once

#include "model/metrics.h"
#include "query/calls/call_tree.h"
#include "sqlite/cache.h"
#include "store/load_heap_graph.h"

// The import of this name. For NULL the only one, or without imports all of Perfetto's tables.
// `schema` is NULL for the database that has profile tables.
IndexedProfile *stored_profile(Call *call, const char *schema, const char *name,
                               WeightNames bare_weights);

// The stacks of the import that owns a callsite id, or without one of all rows; and in *callsite
// the id's index there. An id that is not in the tables is an error.
IndexedProfile *stored_stacks(Call *call, const char *schema, int64_t id, uint32_t *callsite);

// These find their tables by SQLite's usual lookup, know nothing of imports, and give one series.
IndexedProfile *stored_samples(Call *call, bool is_heap);
IndexedProfile *stored_heap_graph(Call *call, const DumpChoice *choice);
