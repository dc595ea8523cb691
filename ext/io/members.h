// The files in a tar or zip archive, and in the archives within it, one after another.
#pragma once

#include "base/bounds.h"
#include "io/libarchive.h"

typedef struct {
  Unwrapper *unwrapper;
  Input *member;     // decoded; NULL between members
  size_t name_start; // of the member's own name, within the whole one
} OpenArchive;

typedef struct {
  Input *outermost;
  OpenArchive open[LIMIT_COMPRESSION_LAYERS];
  size_t depth;
  Buffer name;           // of the member at hand, after those of the archives that it is in
  uint64_t passed_bytes; // what the earlier members have expanded to
} MemberWalk;

bool input_is_archive(Input *input);

// The archive is borrowed. Call member_walk_free whatever happens.
bool member_walk_start(MemberWalk *walk, Input *archive);
void member_walk_free(MemberWalk *walk);

// The next file, decoded, which lasts until the next call. Folders, links, empty files and what
// macOS adds are left out. NULL on failure, and at the end, when all checksums have been checked.
Input *member_walk_next(MemberWalk *walk);
