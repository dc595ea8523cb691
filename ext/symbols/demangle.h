// C++ and Rust names as people wrote them.
#pragma once

#include "base/buffer.h"

// Appends the name as `perf script` spells it: without parameters or a Rust hash, but with a module
// before it and a suffix such as @plt. It also finishes a Rust name that was taken for C++, which
// is all that a build without libiberty does. Appends nothing and returns false for any other name,
// and for one too costly to demangle. `name` must have a NUL after it.
bool demangle_append(Buffer *out, Text name);
