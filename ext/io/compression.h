// zlib and libzstd behind one streaming interface, for whole files and for packets inside them.
#pragma once

#include "base/memory.h"
#include "base/text.h"

typedef enum { COMPRESSION_DEFLATE /* gzip or zlib */, COMPRESSION_ZSTD } Compression;
typedef struct Inflater Inflater;

Inflater *inflater_new(Task *task, Compression compression);
void inflater_free(Inflater *inflater);

// Takes bytes off *packed and returns how many it wrote. Streams may follow one another. Call
// again until it neither takes nor writes.
size_t inflater_run(Task *task, Inflater *inflater, Text *packed, char *into, size_t room);
// Whether the bytes so far ended where a stream ends.
bool inflater_is_complete(const Inflater *inflater);

// Fails the task if this much input has grown past the stated limit.
bool inflater_within_limit(Task *task, uint64_t packed_bytes, uint64_t inflated_bytes);
