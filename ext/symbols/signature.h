// C++ names that another tool has demangled in full.
#pragma once

#include "base/text.h"

// The part of `int ns::f<int>(char) const` that demangle_append would have given: `ns::f<int>`.
// Any other name comes back whole.
Text signature_name(Text signature);
