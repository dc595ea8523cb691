// Takes folded lines apart. That is most of the work of reading them and needs no builder, so
// several splitters can work at once.
#pragma once

#include "base/memo.h"

// The name less a trailing `+0x1f`.
Text name_without_offset(Text name);

// Whether a semicolon stands between two names, or ends the only one. In prose and in programs a
// space follows it.
bool has_joined_frames(Text stack);

typedef enum { LINE_IGNORED, LINE_STACK, LINE_TOO_HEAVY, LINE_OTHER } LineKind;

typedef struct {
  Text stack, weight;
  int64_t digits;
  unsigned decimals;
} FoldedLine;

LineKind folded_line_parse(Text text, FoldedLine *line);
// The stack without the number that it ends in; empty if it ends in none.
Text folded_line_less_number(const FoldedLine *line);

typedef struct {
  Text text;
  LineKind kind;
  FoldedLine parsed;
  // Its first frames are those of the stack before it. The others have the splitter's next names.
  uint32_t shared_frames, other_frames;
} SplitLine;

// Lines that lie in memory together. A zeroed splitter has none.
typedef struct {
  VECTOR(SplitLine) lines;
  VECTOR(Text) names;
  Indices frames; // one for each name; NONE if it was not known

  // Files are mostly sorted, so a stack shares most of its frames with the one before.
  Text previous;
  Indices frame_ends; // in that stack
  Indices semicolons;
  char apart[64]; // from the next splitter, which another thread writes
} Splitter;

// Replaces the splitter's lines with those of `text`, the last of which need not have its end. A
// stack is cut short one frame past LIMIT_STACK_DEPTH.
bool splitter_run(Task *task, Splitter *splitter, Text text, char line_end,
                  const Memo *frame_by_name);
void splitter_free(Splitter *splitter);
