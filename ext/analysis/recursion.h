// Collapses recursion in a merged tree.
#pragma once

#include "analysis/query.h"

// Fills `collapsed`, and says in `target` which of its nodes each node of `tree` became. A call
// back into a function returns to that function's frame: under COLLAPSE_ALL, a;b;a;c is a;c.
bool recursion_collapse(Task *task, const Trie *tree, size_t key_count, Recursion recursion,
                        Trie *collapsed, uint32_t *target);
