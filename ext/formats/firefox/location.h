// The Gecko form says all that it knows of a frame in one string.
#pragma once

#include "base/text.h"

// What it does not say is empty or 0.
typedef struct {
  Text name;          // empty for a script's top level and its nameless functions
  Text library, file; // a library is native code's
  int64_t line, column;
} GeckoLocation;

// `f (in lib) + 12`, `f (in lib) (file:3)`, `f (url:1:2)[3]` or `url:1:2`. Any other is a name.
GeckoLocation gecko_location_parse(Text text);
