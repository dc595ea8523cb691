// Streams that decode another stream.
#pragma once

#include "base/input.h"

// Puts decoders in front of `input` for as long as it starts with a known signature.
// Takes the input over, also on failure.
Input *decoders_attach(Input *input);
