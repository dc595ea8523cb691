// What a pprof sample's labels say about its origin.
#pragma once

#include "formats/pprof/parse.h"

// The origin for each id of raw->label_sets. The caller frees them; NULL on failure.
uint32_t *labels_to_origins(Builder *builder, const RawProfile *raw, bool is_ours);
