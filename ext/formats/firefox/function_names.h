// Names a script's functions as json/script_frames.h does V8's. That goes by a frame's own line and
// column, which here are where it was running, so this goes by where its function starts.
#pragma once

#include "base/buffer.h"
#include "model/builder.h"

// Start with `{.builder = builder, .text.task = task}`.
typedef struct {
  Builder *builder;
  Pool lines;      // a name, a file and a start line
  Indices columns; // by line, less one: that of the only such function, or 0 if there are several
  Buffer text;
} FunctionNames;

// Every function must have been noted before a name is chosen.
void function_names_note(FunctionNames *names, Symbol function, uint32_t start_column);
// `(anonymous):LINE` for the nameless, and NAME:LINE:COLUMN for namesakes on one line.
StringId function_names_choose(FunctionNames *names, Symbol function, uint32_t start_column);
void function_names_free(FunctionNames *names);
