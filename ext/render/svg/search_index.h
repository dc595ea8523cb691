// The stacks behind a picture, packed for its script, so that a search also counts the frames that
// are not drawn.
#pragma once

#include "render/picture.h"

// Appends a JSON object of about `room` bytes at most. If the stacks do not all fit, it takes half
// of that for the heaviest frames and the weight missing below each, which give bounds.
bool search_index_write(const Picture *picture, size_t room, Buffer *out);
