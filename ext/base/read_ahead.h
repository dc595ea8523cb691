// Reading more of an input while other threads look at its window.
#pragma once

#include "base/input.h"

// Extends the window to `total` bytes if that needs none of them to move. Otherwise does nothing.
void input_read_ahead(Input *input, size_t total);
