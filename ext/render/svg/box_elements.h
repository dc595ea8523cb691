// Boxes as SVG elements, for readers without scripts. viewer.js draws the same ones.
#pragma once

#include "render/svg/boxes.h"

// `y` is where row 0 starts. Stops when the room is used up, and gives the number that fitted.
size_t boxes_draw(const Boxes *boxes, int64_t y, Buffer *out);
