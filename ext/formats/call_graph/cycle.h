#pragma once

#include "formats/call_graph/growth.h"

// Leads the pieces that have arrived in a group of several functions through it, so that each
// function is on the stack for its cumulative value. Afterwards each has what leaves from it.
bool cycle_cross(Growth *growth, uint32_t group);
