// Profiles loaded from tables, through the cache. Release each with stored_release.
#pragma once

#include "model/hierarchy.h"
#include "query/calls/call_tree.h"
#include "sqlite/call.h"

typedef struct {
  IndexedProfile indexed; // no caller may change the profile
  IdIndex callsites;      // the tables' ids
  // In Perfetto's tables, the series of perf_sample and of heap_profile_allocation.
  uint32_t cpu_series, heap_series;

  Builder builder; // owns the profile, and adds the series that are asked for later
  IntMap process_of_upid, thread_of_utid;
} StoredProfile;

// The import of this name. For NULL the only one, or without imports all of Perfetto's tables.
// `schema` may be NULL.
StoredProfile *stored_profile(Call *call, const char *schema, const char *name);
// Every callsite of a database, with no samples.
StoredProfile *stored_stacks(Call *call, const char *schema);

// These find their tables by SQLite's usual lookup, and know nothing of imports.
StoredProfile *stored_cpu_samples(Call *call);
StoredProfile *stored_allocations(Call *call);

// The latest Java heap dump within both times, of these processes or for NULL of any. It becomes
// the heap series, whose samples carry its time.
typedef struct {
  const Numbers *upids;
  int64_t earliest, latest;
} DumpChoice;
StoredProfile *stored_heap_graph(Call *call, const DumpChoice *choice);

void stored_release(StoredProfile *stored);

// The callsite with this id, or NONE after an error that names it.
uint32_t stored_callsite(Task *task, const StoredProfile *stored, int64_t id);
