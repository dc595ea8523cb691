// Loads mappings, symbols, frames and callsites.
#pragma once

#include "store/loader.h"

bool load_stacks(Loader *loader);
