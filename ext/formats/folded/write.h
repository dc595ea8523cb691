// Folded stacks are a call tree spelled out, so they are written from that and not from a profile.
#pragma once

#include "query/calls/call_tree.h"

bool folded_write(IndexedProfile *source, const Query *query, Buffer *out);
