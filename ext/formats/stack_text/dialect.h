// What the dialects of stack text share. Each dialect is a loop over the lines of one tool.
#pragma once

#include "base/memo.h"
#include "formats/readers.h"

typedef struct {
  Task *task;
  Input *input;
  Builder *builder;
  Memo frame_by_text;
  Indices frames;          // of the stack that is being read, the innermost first
  size_t first_stack_size; // where an entry has several stacks; else 0
} StackText;

typedef struct {
  Probe (*probe)(Text start, bool is_all);
  bool (*read)(StackText *reader);
} Dialect;

extern const Dialect BPFTRACE_DIALECT;
extern const Dialect BPFTRACE_JSON_DIALECT;
extern const Dialect COUNTED_DIALECT;
extern const Dialect DTRACE_DIALECT;
extern const Dialect JSTACK_DIALECT;
extern const Dialect MACOS_SAMPLE_DIALECT;
extern const Dialect PERF_REPORT_DIALECT;

// ---- Lines

typedef struct {
  Text text;     // trimmed
  size_t indent; // in bytes
} Line;

// For probes: takes the next line off *rest, unless that is only the start of one.
bool line_take(Text *rest, bool is_all, Line *line);
// The next line that is not blank. An input that ends in a line's indentation is noted as cut off.
bool stack_text_line(StackText *reader, Line *line);
// Notes the latest line as passed over.
bool stack_text_skip(StackText *reader, const char *why, Text text);
// Notes each of these lines, so that text which only starts like stacks is seen to be mostly
// skipped. `first` is 0 for none.
void stack_text_skip_uncounted(StackText *reader, int64_t first, int64_t last);
// For a text that gave no stack: fails with the first line that was passed over, if any was.
void stack_text_fail_if_skipped(StackText *reader);
// A comment, the time of day, or what a tracer says of itself when it starts and stops.
bool line_is_remark(Text text);
// DTrace's `CPU ID FUNCTION:NAME` for the probe that printed. The text is not empty.
bool line_is_probe_firing(Text text);
// The title of a histogram of DTrace's, whose rows and keys would pass for frames and counts.
bool line_starts_histogram(Line line);
void stack_text_refuse_histogram(StackText *reader);

// Cuts *rest at the first separator, as text_split does. False, with no change, if there is none.
bool take_until(Text *rest, Text separator, Text *before);
bool is_digits(Text text);
// Digits, with or without a minus.
bool is_count(Text text);

// ---- Frames and stacks

typedef struct {
  Text name, library, file; // NULL data if unknown
  uint64_t address;
  int64_t line;
} FrameParts;

typedef FrameParts (*FrameParser)(Text text);

// A frame as tracers print it: `[#N] [ADDRESS] NAME[+OFFSET] [(LIBRARY)]`.
FrameParts traced_frame_parse(Text text);
// For probes: false for a text, which is not empty, that ends as lines of programs do.
bool may_be_frame(Text text);
// Whether this is DTrace's MODULE`FUNCTION.
bool frame_has_module(Text text);
// Sets the file and line from `FILE:LINE`, and nothing from any other text.
void frame_parts_locate(FrameParts *parts, Text place);

// The frame for a text, which is parsed only the first time. NONE on failure.
uint32_t stack_text_frame(StackText *reader, Text text, FrameParser parse);
// Adds the caller of the frames so far.
bool stack_text_push(StackText *reader, uint32_t frame);
// Says that any further frames are another stack of the same entry.
void stack_text_end_stack(StackText *reader);
void stack_text_forget(StackText *reader);
// Hangs the frames from `root`, which may be NONE, and forgets them. Gives the innermost callsite.
// Of two stacks the first is innermost, unless only the second is seen to be the kernel's.
uint32_t stack_text_callsite(StackText *reader, uint32_t root);
// Reads an integer that is known to be digits, with or without a sign.
bool stack_text_count(StackText *reader, Text digits, int64_t *count);
