// A depth-first order of a forest whose parents come first, found without recursion.
#pragma once

#include "base/memory.h"

typedef struct {
  uint32_t *node; // by position
  uint32_t *size; // by node: its subtree takes this many positions, from its own on
} Preorder;

// Call preorder_free whatever happens.
bool preorder_build(Task *task, const uint32_t *parent, size_t count, Preorder *preorder);
void preorder_free(Preorder *preorder);
