// Takes folded lines apart. That is most of the work of reading them and needs no builder, so
// several splitters can work at once.
#pragma once

#include "base/buffer.h"
#include "base/pool.h"

// The name less a trailing `+0x1f`.
Text name_without_offset(Text name);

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
  // Its first frames are those of the splitter's previous stack. The others have the next name ids.
  uint32_t shared_frames, other_frames;
} SplitLine;

// A zeroed splitter has seen nothing.
typedef struct {
  VECTOR(SplitLine) lines;
  Indices name_ids;
  Pool names;

  // Files are mostly sorted, so a stack shares most of its frames with the one before.
  Buffer previous;
  Indices frame_ends; // in that stack's text
  VECTOR(Text) other_names;
} Splitter;

// Appends to `lines` and `name_ids`. A stack is cut short one frame past LIMIT_STACK_DEPTH.
bool splitter_add(Task *task, Splitter *splitter, Text text);
void splitter_free(Splitter *splitter);
