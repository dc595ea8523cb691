// A profile as bytes that lose nothing: the value that users keep in their own tables.
// docs/formats/packed.md draws the format.
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

enum { PACKED_VERSION = 1, PACKED_SIGNATURE_BYTES = 4 };

// Whether the bytes begin as a packed profile does, damaged or not.
bool packed_has_signature(Text bytes);
// The few bytes that stand for all the others: the size and the checksum. Empty for other data.
Text packed_identity(Text bytes);
// Sets the size and the checksum in the header of these bytes to match the rest.
void packed_seal(char *bytes, size_t size);

// Appends the packed form. Names, frames and origins are numbered as they are first used, so the
// bytes do not depend on how the profile was built. What nothing uses is left out; *is_same, which
// may be NULL, says whether unpacking would give a profile that no query can tell from this one.
bool profile_pack(const Profile *profile, Buffer *out, bool *is_same);

// The bytes may come from anywhere: every count and index is checked. NULL on failure.
Profile *profile_unpack(Task *task, Text bytes);
