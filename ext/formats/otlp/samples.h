// Adds an export's samples to the profile, in a series for each sample type.
#pragma once

#include "formats/otlp/export.h"

typedef struct {
  StringId type, unit;
  bool is_timed;
} SampleKind;

// By series. They outlast an export, as a file may have several.
typedef VECTOR(SampleKind) SampleKinds;

bool export_add_samples(Export *export, SampleKinds *kinds);
