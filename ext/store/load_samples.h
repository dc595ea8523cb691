// Loads samples and allocations, and the processes, threads and labels that they name.
#pragma once

#include "store/loader.h"

bool load_processes(Loader *loader);
bool load_threads(Loader *loader);
bool load_labels(Loader *loader);
// These fill the newest series, whose metrics are declared. `value_index` is by metric of the
// series, -1 for flamegraph_count.
bool load_samples(Loader *loader, RangedTable table, const IdRange *range, const int *value_index);
bool load_allocations(Loader *loader, const IdRange *range);
// Whether the table, in the loader's own schema, has a row with a callsite.
bool load_has_stacks(Loader *loader, RangedTable table);
