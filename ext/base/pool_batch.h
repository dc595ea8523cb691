// Looking up many texts at once, for pools that outgrow the processor's cache.
#pragma once

#include "base/pool.h"

// As pool_find and pool_intern for each text in turn.
void pool_find_all(const Pool *pool, const Text *texts, size_t count, StringId *ids);
bool pool_intern_all(Task *task, Pool *pool, const Text *texts, size_t count, StringId *ids);
