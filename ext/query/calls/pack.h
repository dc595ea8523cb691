// Packs a profile together with its top.
#pragma once

#include "query/calls/call_tree.h"

// *kept_all, which may be NULL, says whether unpacking would give a profile that no query can tell
// from this one.
bool indexed_pack(IndexedProfile *indexed, Buffer *out, bool *kept_all);
