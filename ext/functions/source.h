// The profile that an argument stands for.
#pragma once

#include "sqlite/options.h"
#include "store/load.h"

typedef struct {
  IndexedProfile *indexed;
  StoredProfile *stored; // NULL for a BLOB
  IndexedProfile own;
} Source;

// A profile's name, a BLOB, or left out. The source must not move. Call source_close whatever
// happens; a zeroed source may be closed too.
bool source_open(Call *call, sqlite3_value *argument, const Options *options, Source *source);
void source_close(Source *source);

// Reads a BLOB, or the file that a text names.
Profile *source_read(Call *call, sqlite3_value *path_or_blob, const ReadOptions *options);

// What most functions begin with: their options, then their source.
typedef struct {
  Options options;
  Source source;
  const Profile *profile;
} Subject;

// `arguments` are the source and the options. Call subject_close whatever happens.
bool subject_open(Call *call, sqlite3_value **arguments, unsigned groups, Subject *subject);
void subject_close(Subject *subject);
