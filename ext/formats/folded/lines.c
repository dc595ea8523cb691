#include "formats/folded/lines.h"

#include "base/bounds.h"
#include "base/scan.h"
#include "io/chunks.h"

Text name_without_offset(Text name) {
  size_t end = name.size;
  while (end && (char_is_digit(name.data[end - 1]) ||
                 (name.data[end - 1] >= 'a' && name.data[end - 1] <= 'f')))
    end--;
  bool has_offset = end < name.size && end > 3 && text_ends_with(text_head(name, end), TEXT("+0x"));
  return has_offset ? text_head(name, end - 3) : name;
}

bool has_joined_frames(Text stack) {
  for (size_t i = 0; i < stack.size; i++)
    if (stack.data[i] == ';' && (i + 1 == stack.size || !char_is_space(stack.data[i + 1])))
      return true;
  return false;
}

// Takes the last word off a trimmed text.
static Text take_last_word(Text *text) {
  size_t start = text->size;
  while (start && !char_is_space(text->data[start - 1])) start--;
  Text word = text_from(*text, start);
  *text = text_trim(text_head(*text, start));
  return word;
}

static bool is_plain_number(Text word) {
  size_t digits = 0, points = 0;
  for (size_t i = 0; i < word.size; i++) {
    digits += char_is_digit(word.data[i]);
    points += word.data[i] == '.';
  }
  return digits && points <= 1 && digits + points + (word.data[0] == '-') == word.size;
}

LineKind folded_line_parse(Text text, FoldedLine *line) {
  Text trimmed = text_trim(text);
  if (!trimmed.size) return LINE_IGNORED;
  // `#<Class:Cart>;add 3` is a stack, and `# samples: 3` is not.
  size_t hashes = 0;
  while (hashes < trimmed.size && trimmed.data[hashes] == '#') hashes++;
  if (hashes && (hashes == trimmed.size || char_is_space(trimmed.data[hashes])))
    return LINE_IGNORED;
  line->stack = trimmed;
  line->weight = take_last_word(&line->stack);
  if (line->weight.data == text.data) return hashes ? LINE_IGNORED : LINE_OTHER;
  if (text_to_decimal(line->weight, &line->digits, &line->decimals)) return LINE_STACK;
  return hashes ? LINE_IGNORED : is_plain_number(line->weight) ? LINE_TOO_HEAVY : LINE_OTHER;
}

Text folded_line_less_number(const FoldedLine *line) {
  Text stack = line->stack;
  return is_plain_number(take_last_word(&stack)) ? stack : TEXT("");
}

// Keeps the frames that lie in the first `shared` bytes, which the stack before had too.
static void keep_shared_frames(Splitter *splitter, Text stack, size_t shared) {
  Indices *ends = &splitter->frame_ends;
  bool ends_a_frame = shared == stack.size || stack.data[shared] == ';';
  while (ends->count && ends->items[ends->count - 1] >= shared + ends_a_frame) ends->count--;
  splitter->previous = stack;
}

static bool add_other_frames(Task *task, Splitter *splitter, Text stack) {
  Indices *ends = &splitter->frame_ends, *semicolons = &splitter->semicolons;
  size_t start = ends->count ? (size_t)ends->items[ends->count - 1] + 1 : 0;
  if (start > stack.size) return true;
  Text rest = text_from(stack, start);
  if (!scan_find_all(task, rest, ';', semicolons) ||
      !VECTOR_PUSH(task, semicolons, (uint32_t)rest.size))
    return false;
  size_t count = semicolons->count, room = (size_t)LIMIT_STACK_DEPTH + 1 - ends->count;
  if (count > room) count = room;
  if (!VECTOR_RESERVE(task, ends, ends->count + count) ||
      !VECTOR_RESERVE(task, &splitter->names, splitter->names.count + count))
    return false;
  for (size_t i = 0, name_start = 0; i < count; i++) {
    size_t name_end = semicolons->items[i];
    ends->items[ends->count + i] = (uint32_t)(start + name_end);
    splitter->names.items[splitter->names.count + i] =
        (Text){rest.data + name_start, name_end - name_start};
    name_start = name_end + 1;
  }
  ends->count += count;
  splitter->names.count += count;
  return true;
}

// The line starts with `shared` bytes of the stack before.
static bool split_line(Task *task, Splitter *splitter, Text text, size_t shared) {
  if (!VECTOR_PUSH(task, &splitter->lines, (SplitLine){.text = text})) return false;
  SplitLine *line = &splitter->lines.items[splitter->lines.count - 1];
  line->kind = folded_line_parse(text, &line->parsed);
  Text stack = line->kind == LINE_STACK ? line->parsed.stack : TEXT("");
  // heaptrack ends every frame with a semicolon, the last one too.
  if (text_ends_with(stack, TEXT(";"))) stack.size--;
  if (stack.size) {
    if (stack.data != text.data) shared = scan_shared_prefix(stack, splitter->previous);
    keep_shared_frames(splitter, stack, shared < stack.size ? shared : stack.size);
    line->shared_frames = (uint32_t)splitter->frame_ends.count;
    if (!add_other_frames(task, splitter, stack)) return false;
    line->other_frames = (uint32_t)splitter->frame_ends.count - line->shared_frames;
  }
  return task_tick(task, 1);
}

bool splitter_run(Task *task, Splitter *splitter, Text text, char line_end,
                  const Memo *frame_by_name) {
  splitter->lines.count = splitter->names.count = splitter->frame_ends.count = 0;
  splitter->previous = (Text){0};
  Text rest = text;
  do {
    size_t shared = scan_shared_prefix(rest, splitter->previous); // so no line ends there
    Text after = text_from(rest, shared);
    size_t end = shared + text_split(&after, line_end).size;
    if (!split_line(task, splitter, chunk_line(rest, 0, end), shared)) return false;
    rest = after;
  } while (rest.size);
  if (!VECTOR_RESERVE(task, &splitter->frames, splitter->names.count)) return false;
  memo_find_all(frame_by_name, splitter->names.items, splitter->names.count,
                splitter->frames.items);
  return true;
}

void splitter_free(Splitter *splitter) {
  VECTOR_FREE(&splitter->lines);
  VECTOR_FREE(&splitter->names);
  VECTOR_FREE(&splitter->frames);
  VECTOR_FREE(&splitter->frame_ends);
  VECTOR_FREE(&splitter->semicolons);
}
