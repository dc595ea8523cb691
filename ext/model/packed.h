// A profile as bytes that lose nothing: the value that users keep in their own tables.
// docs/formats/packed.md draws the format.
#pragma once

#include "base/buffer.h"
#include "model/top.h"

enum { PACKED_VERSION = 1, PACKED_SIGNATURE_BYTES = 4 };

// Whether the bytes begin as a packed profile does, damaged or not.
bool packed_has_signature(Text bytes);
// The few bytes that stand for all the others: the size and the checksum. Empty for other data.
Text packed_identity(Text bytes);
// Sets the size and the checksum in the header of these bytes to match the rest.
void packed_seal(char *bytes, size_t size);

// ---- Writing, in two steps, so that the top can be worked out during the first.

typedef struct Packer Packer;

// Appends most of the packed form. Names, frames and origins are numbered as they are first used,
// so the bytes do not depend on how the profile was built. What nothing uses is left out.
// Call packer_free whatever happens.
Packer *packer_start(const Profile *profile, Buffer *out);
// Appends the rest. `top` may be NULL.
bool packer_finish(Packer *packer, const Top *top);
// Whether unpacking would give a profile that no query can tell from the one that was packed.
bool packer_kept_all(const Packer *packer);
void packer_free(Packer *packer);

// ---- Reading.

// NULL on failure.
Profile *profile_unpack(Task *task, Text bytes);
// Fills a zeroed `top` without reading the samples. False on failure, and with no error if no top
// was stored under these rules. Call top_free whatever happens.
bool top_unpack(Task *task, Text bytes, uint32_t rules, Top *top);
