// The functions that frames stand for, under the names that users see.
#pragma once

#include "model/top.h"
#include "query/calls/query.h"

typedef VECTOR(Function) Functions;

// Numbers the functions of a profile's frames as they are first asked for.
typedef struct {
  Task *task;
  const Profile *profile;
  const Shape *shape; // NULL keeps the names as they are stored, and the first line of each
  Functions *functions;
  Pool *names;           // for those that the profile does not hold
  IntMap numbers;        // by a function's identity
  Pool places;           // for identities that take more than a name and a library
  StringId *shown_names; // by the stored name
  Buffer scratch[2];
} FunctionNamer;

// Call namer_free whatever happens.
bool namer_start(FunctionNamer *namer, Task *task, const Profile *profile, const Shape *shape,
                 Functions *functions, Pool *names);
// The number of one of a frame's functions, counted from the outermost. NONE on failure.
uint32_t namer_function(FunctionNamer *namer, const Frame *frame, uint32_t index);
void namer_free(FunctionNamer *namer);

// The name demangled, or if there is none the library's file name in brackets.
void append_shown_name(Buffer *out, Text name, Text library);
// The name, and the line or address where the granularity makes that part of a function's identity.
void append_function_label(Buffer *out, const Function *function, Granularity granularity);

// What tells a library from others across runs: its file name, as builds lie in different folders.
Text library_identity(Text path);

// For Forest.frame_matches, over an array of Function.
bool function_matches(Task *task, const void *functions, Pattern *pattern, uint32_t function);
