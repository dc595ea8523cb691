// Names the frames of every library, once for each distinct address.
#pragma once

#include "symbols/libraries.h"

// Each library with addresses that stay nameless becomes one problem.
bool libraries_symbolize(Libraries *libraries);
void libraries_close_binaries(Libraries *libraries);
