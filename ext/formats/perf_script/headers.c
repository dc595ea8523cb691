// The line that opens a sample. A thread's name may look like any field, so the fields are found
// from the time outwards, or from the event if there is no time, and the name is what remains.
#include "formats/perf_script/lines.h"

// Widths include the space that ends the field before.
enum { MOST_WORDS = 24, COMM_BYTES = 15, TID_WIDTH = 6, PERIOD_WIDTH = 11, LATENCY_COMM_END = 8 };

typedef struct {
  Text line;
  Word items[MOST_WORDS];
  size_t count;
} Words;

static const char *word_end(Word word) { return word.text.data + word.text.size; }

static Text text_after(const Words *words, Word word) {
  return text_from(words->line, (size_t)(word_end(word) - words->line.data));
}

static bool word_fits(const Words *words, size_t index, size_t width) {
  return words->items[index].width + (index == 0) >= width;
}

static size_t count_digits(Text text) {
  size_t count = 0;
  while (count < text.size && char_is_digit(text.data[count])) count++;
  return count;
}

static bool is_number(Text text) { return text.size && count_digits(text) == text.size; }

static bool ends_with_colon(Text text) { return text.size > 1 && text.data[text.size - 1] == ':'; }

static bool is_side_event(Text text) { return text_starts_with(text, TEXT("PERF_RECORD_")); }

// The number of decimals of `12.345678:`, else 0.
static size_t time_decimals(Text text) {
  if (!ends_with_colon(text)) return 0;
  size_t whole = count_digits(text);
  if (!whole || text.data[whole] != '.') return 0;
  Text fraction = text_from(text_head(text, text.size - 1), whole + 1);
  return is_number(fraction) ? fraction.size : 0;
}

static bool parse_id(Text text, int64_t *id) {
  return (is_number(text) || text_equals(text, TEXT("-1"))) && text_to_integer(text, id);
}

static bool parse_id_pair(Text text, int64_t *pid, int64_t *tid) {
  return parse_id(text_split(&text, '/'), pid) && parse_id(text, tid);
}

static bool is_id_pair(Text text) {
  int64_t pid, tid;
  return parse_id_pair(text, &pid, &tid);
}

static bool parse_cpu(Text text, int64_t *cpu) {
  if (text.size < 3 || text.data[0] != '[' || text.data[text.size - 1] != ']') return false;
  return text_to_integer(text_from(text_head(text, text.size - 1), 1), cpu);
}

static bool is_certain_id(const Words *words, size_t index) {
  int64_t id;
  Text text = words->items[index].text;
  return parse_id(text, &id) ? word_fits(words, index, TID_WIDTH) : is_id_pair(text);
}

static bool is_certain_field(const Words *words, size_t index) {
  int64_t cpu;
  Text text = words->items[index].text;
  return is_certain_id(words, index) || (text.size >= 5 && parse_cpu(text, &cpu));
}

static bool may_be_in_comm(const Words *words, Word word) {
  return word_end(word) - words->items[0].text.data <= COMM_BYTES;
}

// Splits the line as far as its time, and gives that word's index, or the count if there is none.
static size_t split_to_time(Words *words) {
  size_t doubtful = MOST_WORDS;
  for (Text rest = words->line; words->count < MOST_WORDS;) {
    Word word = word_take(&rest);
    if (!word.text.size) break;
    words->items[words->count++] = word;
    size_t decimals = time_decimals(word.text);
    if (decimals >= 6 || (decimals && !may_be_in_comm(words, word))) return words->count - 1;
    if (decimals && doubtful == MOST_WORDS) doubtful = words->count - 1;
  }
  return doubtful < words->count ? doubtful : words->count;
}

static bool is_misc(Text text) {
  for (size_t i = 0; i < text.size; i++)
    if (!text.data[i] || !strchr("KUHGgMESp", text.data[i])) return false;
  return text.size <= 5;
}

static bool is_date(Text text) {
  return text.size == 10 && count_digits(text) == 4 && text.data[4] == '-' && text.data[7] == '-';
}

// Reads the CPU from the end of the first `count` words, and says how many remain.
static size_t take_cpu(const Words *words, size_t count, Header *header) {
  if (!count) return count;
  Word word = words->items[count - 1];
  int64_t cpu = 0;
  bool follows_tid = count > 1 && is_certain_id(words, count - 2);
  // `perf script -L` prints a name in 8 columns and a bare CPU in 3.
  bool is_bare = follows_tid && count > 2 && word.width == 4 &&
                 word_end(words->items[count - 3]) == words->line.data + LATENCY_COMM_END;
  if (is_bare ? !parse_id(word.text, &cpu)
              : !parse_cpu(word.text, &cpu) ||
                    (word.text.size < 5 && !follows_tid &&
                     (count < 3 || !is_number(words->items[count - 2].text))))
    return count;
  header->fields |= FIELD_CPU;
  header->cpu = cpu < 0 ? NO_NUMBER : cpu;
  return count - 1;
}

static size_t take_ids(const Words *words, size_t count, bool expects_tid, Header *header) {
  if (!count) return count;
  Text text = words->items[count - 1].text;
  int64_t pid = -1, tid = -1;
  header->tid_is_certain = is_certain_id(words, count - 1);
  if (!header->tid_is_certain && !expects_tid) return count;
  if (!parse_id(text, &tid) && !parse_id_pair(text, &pid, &tid)) return count;
  header->fields |= FIELD_TID;
  header->pid = pid < 0 ? NO_NUMBER : pid;
  header->tid = tid < 0 ? NO_NUMBER : tid;
  return count - 1;
}

// The fields that say who ran, from the first `count` words.
static void parse_origin(const Words *words, size_t count, bool expects_tid, Header *header) {
  if (count >= 2 && is_date(words->items[count - 2].text)) count -= 2;
  if (count >= 2 && is_misc(words->items[count - 1].text) && is_certain_field(words, count - 2))
    count--;
  count = take_ids(words, take_cpu(words, count, header), expects_tid, header);
  if (!count) return;
  const char *start = words->items[0].text.data;
  header->comm = (Text){start, (size_t)(word_end(words->items[count - 1]) - start)};
}

static void take_period(Word word, Header *header) {
  header->fields |= FIELD_PERIOD;
  header->period = word.text;
}

// The event's name if there is one, and all that follows.
static void parse_event(Text line, Text rest, Header *header) {
  Text after = rest;
  Text event = word_take(&after).text;
  if (is_side_event(event)) {
    header->side_event = text_trim(rest);
    return;
  }
  if (ends_with_colon(event)) {
    header->fields |= FIELD_EVENT;
    header->event = text_head(event, event.size - 1);
    rest = after;
  }
  header->frame = frame_in_payload(rest, rest.data == line.data);
  if (header->frame.size) header->fields |= FIELD_FRAME;
}

// Without a time, whether this word is the first after the period's place.
static bool ends_the_fields(const Words *words, size_t index) {
  Word word = words->items[index];
  if (is_side_event(word.text)) return true;
  bool follows_padding = index && is_id_pair(words->items[index - 1].text);
  if (word.width >= (size_t)ADDRESS_WIDTH + follows_padding && word_is_address(word)) return true;
  if (!ends_with_colon(word.text)) return false;
  if (!may_be_in_comm(words, word) || (index && is_certain_field(words, index - 1))) return true;
  // `tmux: server` is a name; `cycles:` before an address and `sched:sched_switch:` are events.
  return index + 1 == words->count || words->items[index + 1].width >= ADDRESS_WIDTH ||
         memchr(word.text.data, ':', word.text.size - 1);
}

static void parse_untimed(const Words *words, bool expects_tid, Header *header) {
  size_t count = 0;
  while (count < words->count && !ends_the_fields(words, count)) count++;
  Text rest = count ? text_after(words, words->items[count - 1]) : words->line;
  parse_event(words->line, rest, header);
  if (count && is_number(words->items[count - 1].text) &&
      (word_fits(words, count - 1, PERIOD_WIDTH) ||
       (count > 1 && !is_number(words->items[count - 2].text) &&
        is_certain_field(words, count - 2))))
    take_period(words->items[--count], header);
  parse_origin(words, count, expects_tid, header);
}

Header header_parse(Text text, bool expects_tid) {
  Header header = {.pid = NO_NUMBER, .tid = NO_NUMBER, .cpu = NO_NUMBER};
  Words words;
  words.line = text;
  words.count = 0;
  size_t time = split_to_time(&words);
  if (time == words.count ||
      !text_to_scaled(text_head(words.items[time].text, words.items[time].text.size - 1), 9,
                      &header.ts)) {
    parse_untimed(&words, expects_tid, &header);
    return header;
  }
  header.fields = FIELD_TIME;
  parse_origin(&words, time, expects_tid, &header);
  Text rest = text_after(&words, words.items[time]), after = rest;
  Word period = word_take(&after);
  Text next = after;
  if (is_number(period.text) &&
      (period.width < ADDRESS_WIDTH || ends_with_colon(word_take(&next).text))) {
    take_period(period, &header);
    rest = after;
  }
  parse_event(text, rest, &header);
  return header;
}

bool line_is_bare_frame(Text text, const Header *header) {
  FrameLine frame;
  return !(header->fields & (FIELD_TIME | FIELD_FRAME)) && frame_line_parse(text, &frame) &&
         frame.has_library && frame.has_symbol &&
         (!frame.library.size || frame.library.data[0] == '/' || frame.library.data[0] == '[');
}
