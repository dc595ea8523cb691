#include "formats/folded/lines.h"

#include "base/bounds.h"

Text name_without_offset(Text name) {
  size_t end = name.size;
  while (end && (char_is_digit(name.data[end - 1]) ||
                 (name.data[end - 1] >= 'a' && name.data[end - 1] <= 'f')))
    end--;
  bool has_offset = end < name.size && end > 3 && text_ends_with(text_head(name, end), TEXT("+0x"));
  return has_offset ? text_head(name, end - 3) : name;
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

static size_t shared_prefix_size(Text a, Text b) {
  enum { STEP = 32 };
  size_t limit = a.size < b.size ? a.size : b.size, size = 0;
  while (size + STEP <= limit && memcmp(a.data + size, b.data + size, STEP) == 0) size += STEP;
  while (size < limit && a.data[size] == b.data[size]) size++;
  return size;
}

// Keeps the frames that this stack has in common with the one before, and remembers its text.
static void keep_shared_frames(Splitter *splitter, Text stack) {
  Indices *ends = &splitter->frame_ends;
  size_t shared = shared_prefix_size(stack, buffer_text(&splitter->previous));
  bool ends_a_frame = shared == stack.size || stack.data[shared] == ';';
  while (ends->count && ends->items[ends->count - 1] >= shared + ends_a_frame) ends->count--;
  splitter->previous.size = shared;
  buffer_append(&splitter->previous, text_from(stack, shared));
}

static bool name_other_frames(Task *task, Splitter *splitter, Text stack) {
  Indices *ends = &splitter->frame_ends, *ids = &splitter->name_ids;
  size_t start = ends->count ? (size_t)ends->items[ends->count - 1] + 1 : 0;
  splitter->other_names.count = 0;
  while (start <= stack.size && ends->count <= LIMIT_STACK_DEPTH) {
    Text rest = text_from(stack, start);
    Text name = text_split(&rest, ';');
    if (!VECTOR_PUSH(task, ends, (uint32_t)(start + name.size)) ||
        !VECTOR_PUSH(task, &splitter->other_names,
                     name.size ? name_without_offset(name) : (Text){0}))
      return false;
    start += name.size + 1;
  }
  size_t count = splitter->other_names.count;
  if (!VECTOR_RESERVE(task, ids, ids->count + count + 1)) return false;
  ids->count += count;
  return pool_intern_all(task, &splitter->names, splitter->other_names.items, count,
                         ids->items + ids->count - count);
}

bool splitter_add(Task *task, Splitter *splitter, Text text) {
  SplitLine line = {.text = text};
  line.kind = folded_line_parse(text, &line.parsed);
  Text stack = line.kind == LINE_STACK ? line.parsed.stack : TEXT("");
  // heaptrack ends every frame with a semicolon, the last one too.
  if (text_ends_with(stack, TEXT(";"))) stack.size--;
  if (stack.size) {
    splitter->previous.task = task;
    keep_shared_frames(splitter, stack);
    line.shared_frames = (uint32_t)splitter->frame_ends.count;
    if (!name_other_frames(task, splitter, stack)) return false;
    line.other_frames = (uint32_t)splitter->other_names.count;
  }
  return task_tick(task, 1) && VECTOR_PUSH(task, &splitter->lines, line);
}

void splitter_free(Splitter *splitter) {
  VECTOR_FREE(&splitter->lines);
  VECTOR_FREE(&splitter->name_ids);
  pool_free(&splitter->names);
  buffer_free(&splitter->previous);
  VECTOR_FREE(&splitter->frame_ends);
  VECTOR_FREE(&splitter->other_names);
}
