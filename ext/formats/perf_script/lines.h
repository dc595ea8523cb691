// The lines of `perf script`, each parsed by itself. Fields come in a fixed order, and -F may leave
// out any of them:
//
//   COMM PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: PAYLOAD  ADDRESS SYMBOL+0x1f (LIBRARY) EXTRAS
//   <tab> ADDRESS SYMBOL+0x1f (LIBRARY)         with call stacks, in place of the header's address
//     FILE:LINE
//
// Nothing is quoted and names may hold anything, so where words are ambiguous the widths to which
// perf pads its columns decide.
#pragma once

#include "model/profile.h"

// An address is printed as a space or a tab, and 16 columns.
enum { ADDRESS_WIDTH = 17 };

typedef struct {
  Text text;
  size_t width; // with the white space before it
} Word;

// Takes the next word off *rest. Its text is empty at the end.
static inline Word word_take(Text *rest) {
  size_t start = 0;
  while (start < rest->size && char_is_space(rest->data[start])) start++;
  size_t end = start;
  while (end < rest->size && !char_is_space(rest->data[end])) end++;
  Word word = {text_from(text_head(*rest, end), start), end};
  *rest = text_from(*rest, end);
  return word;
}

bool word_is_address(Word word);

// ---- Frames

typedef struct {
  uint64_t address;
  Text symbol, library; // NULL data if unknown
  bool has_symbol;      // the field is there, even if it says [unknown]
  bool has_library;
  bool is_inlined;
} FrameLine;

typedef struct {
  Text file; // NULL data if unknown
  int64_t line;
  bool is_inlined;
} SourceLine;

bool frame_line_parse(Text text, FrameLine *frame);
bool source_line_parse(Text text, SourceLine *source);
// The frame among what follows a header's fields in a recording without call stacks, or nothing.
Text frame_in_payload(Text payload, bool starts_the_line);
// Whether the line holds a sample's further fields, such as registers or branches.
bool line_is_extra(Text text);

// ---- Headers

enum {
  FIELD_TID = 1,
  FIELD_CPU = 2,
  FIELD_TIME = 4,
  FIELD_PERIOD = 8,
  FIELD_EVENT = 16,
  FIELD_FRAME = 32,
};

typedef struct {
  unsigned fields;
  Text comm, event, period, frame;
  Text side_event; // from `PERF_RECORD_` on, if this is no sample
  int64_t pid, tid, cpu, ts;
  bool tid_is_certain; // it cannot be the end of a name such as `worker 1`
} Header;

// Any line gives a header, if only one with a name. Without `expects_tid`, a tid must be certain.
Header header_parse(Text text, bool expects_tid);
// Whether the line, which gave this header, is really a frame whose indentation was lost.
bool line_is_bare_frame(Text text, const Header *header);

// ---- What the start of a file tells about all of it

typedef struct {
  size_t telling_lines; // that can hardly be anything but perf's
  size_t foreign_lines; // that are no part of a sample
  bool has_file_header;
  bool saw_content; // a line that is neither blank nor a comment
  bool has_headers; // false for -F ip,sym
  bool has_tids;
  unsigned fields; // of a typical header
} Layout;

Layout layout_infer(Text start, bool is_all);

static inline bool line_is_comment(Text text) {
  return text.size && text.data[0] == '#' &&
         (text.size == 1 || text.data[1] == '#' || char_is_space(text.data[1]));
}
