// Recognises `perf script` text, and learns which fields it was printed with.
#include "formats/perf_script/lines.h"

enum { MOST_LINES = 2000, COMM_WIDTH = 16 };

typedef struct {
  Layout layout;
  bool saw_certain_tid, saw_no_tid;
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

static void survey_header(Survey *survey, const Header *header) {
  Layout *layout = &survey->layout;
  layout->is_perf = true;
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
    if (text_starts_with(text, TEXT("# captured on"))) layout->is_perf = true;
    if (line_is_comment(text)) continue;
    if (!text_trim(text).size) {
      follows_header = follows_stack = false;
      continue;
    }
    layout->saw_content = true;
    Header parsed = header_parse(text, true);
    if (is_stack_line(text) || line_is_bare_frame(text, &parsed)) {
      if (follows_header) survey_header(&survey, &header);
      layout->is_perf = follows_stack = true;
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
