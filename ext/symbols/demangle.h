// C++ and Rust names as people wrote them.
#pragma once

#include "base/buffer.h"

// Appends the name as `perf script` spells it: without parameters or a Rust hash, but with a suffix
// such as @plt. Appends nothing and returns false for any other name, for one too costly to
// demangle, and in a build without libiberty. `name` must have a NUL after it.
bool demangle_append(Buffer *out, Text name);
