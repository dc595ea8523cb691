// The writers of whole profiles. None knows of options: it writes all that it is given.
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

// Writes any profile, with every metric. Rows that differ only in time or CPU are added up.
bool pprof_write(const Profile *profile, Buffer *out);

// These write the default metric of a profile from profile_extract, in which each frame is
// one function under the name that users see (frame_function with index 0).
bool speedscope_write(const Profile *profile, Buffer *out);
bool trace_events_write(const Profile *profile, Buffer *out);

typedef struct {
  uint32_t thread;
  size_t start, size; // of its document in the buffer
} ThreadDocument;
typedef VECTOR(ThreadDocument) ThreadDocuments;

// One .cpuprofile for each thread that has samples.
bool cpuprofiles_write(const Profile *profile, Buffer *out, ThreadDocuments *documents);
