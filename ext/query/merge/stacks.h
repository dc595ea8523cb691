// Brings frames and stacks into a merge, in the form that they have after a trip through pprof:
// so a merge of merges finds the same frames equal as one merge of everything.
#pragma once

#include "model/builder.h"

// Leaves out where the library was loaded, which changes from run to run. NONE on failure.
uint32_t frame_copy_portable(Builder *builder, const Profile *from, const Frame *frame);

// Copies some stacks of one profile. Unlike a Copier it costs nothing for the others, as there may
// be one for each of many groups. Zeroed, it has copied none.
typedef struct {
  IntMap callsites, frames;
  Indices uncopied;
} StackPicker;

// NONE on failure.
uint32_t picker_callsite(StackPicker *picker, Builder *builder, const Profile *from,
                         uint32_t callsite);
void picker_free(StackPicker *picker);
