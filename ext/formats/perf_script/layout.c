// Recognises `perf script` text, and learns which fields it was printed with.
#include "formats/perf_script/lines.h"

enum { MOST_LINES = 2000, COMM_WIDTH = 16, LEAST_DIGITS = 4 /* of an address */ };

typedef struct {
  Layout layout;
  bool saw_certain_tid, saw_no_tid;
  bool in_sample;     // a telling line came since the last foreign one
  bool may_be_header; // the line before was counted as foreign, but frames may follow it
} Survey;

static bool is_stack_line(Text text) {
  Text rest = text;
  FrameLine frame;
  if (!char_is_space(text.data[0]) || !frame_line_parse(text, &frame)) return false;
  size_t width = word_take(&rest).width;
  if (text.data[0] == '\t') return width == ADDRESS_WIDTH || frame.has_library;
  return width > ADDRESS_WIDTH && (frame.has_library || frame.has_symbol);
}

static bool ends_like_folded(Text text) {
  Word last = {0};
  while (text.size) last = word_take(&text);
  int64_t digits;
  unsigned decimals;
  return text_to_decimal(last.text, &digits, &decimals);
}

// Whether a header that no stack follows can still only be perf's.
static bool is_convincing(const Header *header, Text text) {
  unsigned fields = header->fields;
  if (header->side_event.size) return (fields & FIELD_TIME) || header->tid_is_certain;
  if (text_contains(header->comm, TEXT(";"))) return false;
  if (fields & FIELD_TIME)
    return (fields & FIELD_FRAME) || header->tid_is_certain ||
           ((fields & FIELD_EVENT) && (header->comm.size || fields != (FIELD_TIME | FIELD_EVENT)));
  bool is_name_padded = header->comm.size && header->comm.data > text.data &&
                        header->comm.data + header->comm.size == text.data + COMM_WIDTH;
  if (is_name_padded && fields && char_is_space(text.data[text.size - 1])) return true;
  if (fields & FIELD_FRAME) return !ends_like_folded(header->frame);
  return (fields & FIELD_EVENT) && header->tid_is_certain && (fields & (FIELD_PERIOD | FIELD_CPU));
}

// Programs and tables also have lines that start with a number or a word like `add`, far indented.
static bool is_telling_frame(Text text) {
  enum { NARROW_TAB = 4, WIDE_TAB = 8 };
  FrameLine frame;
  if (!frame_line_parse(text, &frame)) return false;
  Text rest = text;
  Word address = word_take(&rest);
  bool names_a_file = frame.has_library && (!frame.library.size || frame.library.data[0] == '/' ||
                                            frame.library.data[0] == '[');
  if (names_a_file) return true;
  if (address.text.size < LEAST_DIGITS || !word_is_address(address)) return false;
  if (frame.symbol.size &&
      text_starts_with(text_from(text_trim(rest), frame.symbol.size), TEXT("+0x")))
    return true;
  size_t indent = address.width + 1 - ADDRESS_WIDTH;
  return text.data[0] == '\t' ? indent == 1 : indent == NARROW_TAB || indent == WIDE_TAB;
}

// Without a time or an event, a header is little more than an address in a wide column. Lists of
// symbols, dumps and tables of constants have those too.
static bool is_telling_header(const Header *header, Text text) {
  // In JSON, a key looks like an event, and what comes before it like the name of a thread.
  if (!is_convincing(header, text) || text_contains(header->event, TEXT("\""))) return false;
  if ((header->fields & (FIELD_TIME | FIELD_EVENT)) || !header->frame.size) return true;
  Text frame = header->frame, line = text;
  Word first = word_take(&line);
  bool starts_in_hex =
      first.width == first.text.size && first.width == ADDRESS_WIDTH - 1 && word_is_address(first);
  return is_telling_frame(frame) || (word_take(&frame).text.size >= LEAST_DIGITS &&
                                     !starts_in_hex && !text_starts_with(text, TEXT("#define")));
}

static void weigh_line(Survey *survey, Text text, const Header *header, bool is_frame) {
  Layout *layout = &survey->layout;
  SourceLine source;
  bool was_foreign = survey->may_be_header;
  survey->may_be_header = false;
  if ((is_frame && is_telling_frame(text)) || is_telling_header(header, text)) {
    layout->telling_lines++;
    layout->foreign_lines -= is_frame && was_foreign;
    survey->in_sample = true;
  } else if (!header->side_event.size &&
             !(survey->in_sample &&
               (is_frame || line_is_extra(text) || source_line_parse(text, &source)))) {
    layout->foreign_lines++;
    survey->may_be_header = true;
    survey->in_sample = false;
  }
}

static void survey_header(Survey *survey, const Header *header) {
  Layout *layout = &survey->layout;
  if (header->side_event.size) return;
  if (!layout->has_headers || (header->fields & ~layout->fields & FIELD_TIME))
    layout->fields = header->fields;
  layout->has_headers = true;
  survey->saw_certain_tid = survey->saw_certain_tid || header->tid_is_certain;
  survey->saw_no_tid = survey->saw_no_tid || !(header->fields & FIELD_TID);
}

Layout layout_infer(Text start, bool is_all) {
  Survey survey = {0};
  Layout *layout = &survey.layout;
  Header header = {0};
  bool follows_header = false, follows_stack = false;
  Text rest = start;
  for (size_t lines = 0; rest.size && lines < MOST_LINES;) {
    Text text = text_split(&rest, '\n');
    if (!is_all && text.data + text.size == start.data + start.size) break;
    if (text_starts_with(text, TEXT("# captured on"))) layout->has_file_header = true;
    if (line_is_comment(text)) continue;
    if (!text_trim(text).size) {
      follows_header = follows_stack = false;
      continue;
    }
    layout->saw_content = true;
    Header parsed = header_parse(text, true);
    bool is_frame = is_stack_line(text) || line_is_bare_frame(text, &parsed);
    weigh_line(&survey, text, &parsed, is_frame);
    if (is_frame) {
      if (follows_header) survey_header(&survey, &header);
      follows_stack = true;
      follows_header = false;
      lines++;
    } else if (!follows_stack || !char_is_space(text.data[0])) {
      header = parsed;
      follows_header = !header.side_event.size;
      lines += follows_header;
      if (is_convincing(&header, text)) survey_header(&survey, &header);
    }
  }
  layout->has_tids = survey.saw_certain_tid || !survey.saw_no_tid;
  if (!layout->has_tids) layout->fields &= ~(unsigned)FIELD_TID;
  return *layout;
}
