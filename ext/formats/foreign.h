// Formats that we know and do not read.
#pragma once

#include "base/text.h"

// What these first bytes are and how to convert them, to follow "this is "; or NULL.
const char *foreign_format_advice(Text start);
