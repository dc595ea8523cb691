#include "io/json_tokens.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

#include "base/bounds.h"

enum {
  MOST_BLOCKS = 16,       // yajl holds eight at most
  RESTARTABLE_DEPTH = 64, // the bits of Tokenizer.objects
};

struct Tokenizer {
  Task *task; // of the batch at hand
  yajl_handle parser;
  void *blocks[MOST_BLOCKS];
  jmp_buf out_of_memory;

  JsonBatch *batch; // NULL while tokens are not wanted
  size_t fed_from;  // where in the batch's source the bytes start that yajl is at
  size_t depth;
  uint64_t objects; // a bit for each open level, set for an object

  uint64_t unfinished_from; // the end of the last source that had a token
  Buffer held_back;         // source that is too little to feed
  bool has_failed;
};

// ---- yajl does not check its allocations. So a failed one jumps out, and we free its blocks.

static void **find_block(Tokenizer *tokenizer, const void *block) {
  for (size_t i = 0; i < MOST_BLOCKS; i++)
    if (tokenizer->blocks[i] == block) return &tokenizer->blocks[i];
  return NULL;
}

static void *block_resize(void *context, void *block, size_t size) {
  Tokenizer *tokenizer = context;
  void **slot = find_block(tokenizer, block);
  if (!slot || !memory_resize(tokenizer->task, slot, size, 1)) longjmp(tokenizer->out_of_memory, 1);
  return *slot;
}

static void *block_new(void *context, size_t size) { return block_resize(context, NULL, size); }

static void block_free(void *context, void *block) {
  void **slot = find_block(context, block);
  if (slot) *slot = NULL;
  memory_free(block);
}

static void free_blocks(Tokenizer *tokenizer) {
  for (size_t i = 0; i < MOST_BLOCKS; i++) block_free(tokenizer, tokenizer->blocks[i]);
  tokenizer->parser = NULL;
}

// ---- yajl's callbacks.

static inline int add_token(Tokenizer *tokenizer, JsonType type, const void *text, size_t size) {
  JsonBatch *batch = tokenizer->batch;
  if (!batch) return true;
  JsonToken token = {.type = (uint8_t)type, .size = (uint32_t)size};
  uintptr_t start = (uintptr_t)text - (uintptr_t)batch->source.data;
  if (start < batch->source.size) {
    token.start = (uint32_t)start;
    token.end = (uint32_t)(start + size);
  } else {
    token.end = (uint32_t)(tokenizer->fed_from + yajl_get_bytes_consumed(tokenizer->parser));
    token.is_decoded = size > 0;
    token.start = size ? (uint32_t)batch->decoded.size : 0;
    buffer_append(&batch->decoded, (Text){text, size});
  }
  return VECTOR_PUSH(tokenizer->task, &batch->tokens, token);
}

static int add_opening(Tokenizer *tokenizer, JsonType type) {
  if (!tokenizer->batch) return true;
  if (tokenizer->depth == LIMIT_JSON_DEPTH) return false;
  if (tokenizer->depth < RESTARTABLE_DEPTH) {
    uint64_t bit = (uint64_t)1 << tokenizer->depth;
    tokenizer->objects = type == JSON_OBJECT ? tokenizer->objects | bit : tokenizer->objects & ~bit;
  }
  tokenizer->depth++;
  return add_token(tokenizer, type, NULL, 0);
}

static int on_null(void *context) { return add_token(context, JSON_NULL, NULL, 0); }
static int on_boolean(void *context, int value) {
  (void)value;
  return add_token(context, JSON_BOOLEAN, NULL, 0);
}
static int on_number(void *context, const char *text, size_t size) {
  return add_token(context, JSON_NUMBER, text, size);
}
static int on_string(void *context, const unsigned char *text, size_t size) {
  return add_token(context, JSON_STRING, text, size);
}
static int on_key(void *context, const unsigned char *text, size_t size) {
  return add_token(context, JSON_KEY, text, size);
}
static int on_object(void *context) { return add_opening(context, JSON_OBJECT); }
static int on_array(void *context) { return add_opening(context, JSON_ARRAY); }
static int on_end(void *context) {
  ((Tokenizer *)context)->depth--;
  return add_token(context, JSON_END, NULL, 0);
}

static const yajl_callbacks CALLBACKS = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

// ---- Feeding.

static yajl_status feed(Tokenizer *tokenizer, Text text) {
  return yajl_parse(tokenizer->parser, (const unsigned char *)text.data, text.size);
}

static bool is_object(const Tokenizer *tokenizer, size_t level) {
  return tokenizer->objects >> level & 1;
}

// A new parser, brought to the start of the innermost open object or array.
static void start_parser(Tokenizer *tokenizer) {
  yajl_alloc_funcs allocator = {block_new, block_resize, block_free, tokenizer};
  tokenizer->parser = yajl_alloc(&CALLBACKS, &allocator, tokenizer);
  yajl_config(tokenizer->parser, yajl_allow_comments, 1);
  yajl_config(tokenizer->parser, yajl_dont_validate_strings, 1);
  yajl_config(tokenizer->parser, yajl_allow_multiple_values, 1);
  for (size_t level = 0; level < tokenizer->depth; level++) {
    if (level && is_object(tokenizer, level - 1)) feed(tokenizer, TEXT("\"\":"));
    feed(tokenizer, is_object(tokenizer, level) ? TEXT("{") : TEXT("["));
  }
}

// Whether yajl stopped at a bracket that is wrong only in following a comma.
static bool is_trailing_comma(const Tokenizer *tokenizer, char last, Text complaint) {
  if (!tokenizer->depth || tokenizer->depth > RESTARTABLE_DEPTH) return false;
  return is_object(tokenizer, tokenizer->depth - 1)
             ? last == '}' && text_contains(complaint, TEXT("invalid object key"))
             : last == ']' && text_contains(complaint, TEXT("unallowed token"));
}

// Notes yajl's error in the batch, or recovers from it. Gives the place in the source to go on
// from.
static size_t handle_error(Tokenizer *tokenizer, JsonBatch *batch, yajl_status status) {
  size_t done = tokenizer->fed_from + yajl_get_bytes_consumed(tokenizer->parser);
  if (done > batch->source.size) done = batch->source.size;
  Text complaint = text_trim(text_of((char *)yajl_get_error(tokenizer->parser, 0, NULL, 0)));
  if (done && is_trailing_comma(tokenizer, batch->source.data[done - 1], complaint)) {
    free_blocks(tokenizer);
    return done - 1;
  }
  text_split(&complaint, ':');
  if (status == yajl_status_client_canceled)
    (void)snprintf(batch->fault, sizeof batch->fault, "JSON is nested deeper than the limit of %d",
                   LIMIT_JSON_DEPTH);
  else
    (void)snprintf(batch->fault, sizeof batch->fault, "broken JSON:%.*s", TEXT_SHOWN(complaint));
  batch->fault_offset = batch->offset + done - (done > 0);
  tokenizer->has_failed = true;
  return batch->source.size;
}

// Gives yajl the batch's source from `at` up to `end`.
static void parse_range(Tokenizer *tokenizer, JsonBatch *batch, size_t at, size_t end) {
  do {
    tokenizer->batch = NULL;
    if (!tokenizer->parser) start_parser(tokenizer);
    tokenizer->batch = batch;
    tokenizer->fed_from = at;
    yajl_status status =
        feed(tokenizer, text_from(text_head(buffer_text(&batch->source), end), at));
    at = status == yajl_status_ok ? end : handle_error(tokenizer, batch, status);
  } while (at < end && task_tick(tokenizer->task, 1));
}

// ---- The largest files are arrays of plain numbers and nulls, or of rows of those. After a comma
// in an array, such an item and another comma leave yajl as it was, so it need not see them.

// Whether the comma before `at` follows an item of an array. It might also have been part of a
// string or a comment.
static bool is_after_item(const Tokenizer *tokenizer, const JsonBatch *batch, size_t at) {
  if (!batch->tokens.count || !tokenizer->depth || tokenizer->depth > RESTARTABLE_DEPTH ||
      is_object(tokenizer, tokenizer->depth - 1))
    return false;
  const JsonToken *last = &batch->tokens.items[batch->tokens.count - 1];
  return !last->is_decoded &&
         text_equals(text_trim((Text){batch->source.data + last->end, at - last->end}), TEXT(","));
}

// Adds the number or null that starts at `at`, and gives its end; or gives `at` if there is no
// plain one.
static inline size_t scan_cell(const char *source, size_t at, JsonToken **next) {
  size_t first = at + (source[at] == '-'), end = first;
  while (char_is_digit(source[end])) end++;
  if (end == first && text_equals((Text){source + at, 4}, TEXT("null"))) {
    *(*next)++ = (JsonToken){.type = JSON_NULL, .end = (uint32_t)at + 4};
    return at + 4;
  }
  if (end == first || (source[first] == '0' && end > first + 1)) return at;
  if (source[end] == '.' && char_is_digit(source[end + 1]))
    for (end++; char_is_digit(source[end]);) end++;
  *(*next)++ = (JsonToken){JSON_NUMBER, false, (uint32_t)at, (uint32_t)(end - at), (uint32_t)end};
  return end;
}

// The same for an array of those.
static inline size_t scan_row(const char *source, size_t at, JsonToken **next) {
  *(*next)++ = (JsonToken){.type = JSON_ARRAY, .end = (uint32_t)at + 1};
  for (size_t start = at + 1, end = 0;; start = end + 1) {
    end = scan_cell(source, start, next);
    if (end == start || (source[end] != ',' && source[end] != ']')) return at;
    if (source[end] == ',') continue;
    *(*next)++ = (JsonToken){.type = JSON_END, .end = (uint32_t)end + 1};
    return end + 1;
  }
}

// Takes each such item with its comma, and says where the rest starts. V8 has line feeds there.
static size_t take_plain_items(Task *task, JsonBatch *batch, size_t at) {
  const char *source = batch->source.data;
  size_t size = batch->source.size;
  if (!VECTOR_RESERVE(task, &batch->tokens, batch->tokens.count + size - at)) return at;
  for (JsonToken *next = batch->tokens.items + batch->tokens.count; at < size;) {
    size_t end = source[at] == '[' ? scan_row(source, at, &next) : scan_cell(source, at, &next);
    size_t comma = end + (source[end] == '\n');
    if (end == at || source[comma] != ',') break;
    batch->tokens.count = (size_t)(next - batch->tokens.items);
    at = comma + 1;
  }
  return at;
}

// Just past the first comma from `at` on, or the end.
static size_t past_comma(Text source, size_t at) {
  const char *comma = at < source.size ? memchr(source.data + at, ',', source.size - at) : NULL;
  return comma ? (size_t)(comma - source.data) + 1 : source.size;
}

// How many bytes before `at` belong to no token yet.
static size_t unfinished_size(const Tokenizer *tokenizer, const JsonBatch *batch, size_t at) {
  return batch->tokens.count ? at - batch->tokens.items[batch->tokens.count - 1].end
                             : (size_t)(batch->offset + at - tokenizer->unfinished_from);
}

// yajl is stopped at several commas in a row, as it may be inside an item, to see if plain items
// follow. While none do, it gets ever longer stretches in between.
static void parse_source(Tokenizer *tokenizer, JsonBatch *batch) {
  enum { STOPS_IN_A_ROW = 8, SHORTEST_STRETCH = 256 };
  Text source = buffer_text(&batch->source);
  size_t at = 0, stretch = SHORTEST_STRETCH;
  for (unsigned stops = 1; stops == 1 || at < source.size; stops++) {
    size_t least = unfinished_size(tokenizer, batch, at);
    if (least < SHORTEST_STRETCH) least = stops % STOPS_IN_A_ROW ? 0 : (stretch *= 2);
    size_t end = past_comma(source, at + least);
    parse_range(tokenizer, batch, at, end);
    if (tokenizer->has_failed || !task_ok(tokenizer->task)) return;
    at = is_after_item(tokenizer, batch, end) ? take_plain_items(tokenizer->task, batch, end) : end;
    if (at - end > SHORTEST_STRETCH) stretch = SHORTEST_STRETCH;
  }
  if (!batch->is_last || !task_ok(tokenizer->task)) return;
  tokenizer->fed_from = batch->source.size;
  batch->is_cut = yajl_complete_parse(tokenizer->parser) != yajl_status_ok &&
                  batch->offset + batch->source.size;
}

// yajl scans an unfinished token again at each feed, so a long one gets ever larger feeds. False
// if the batch's source was put aside for the next.
static bool gather_source(Tokenizer *tokenizer, JsonBatch *batch) {
  Buffer *held = &tokenizer->held_back;
  uint64_t offset = batch->offset - held->size, unfinished = offset - tokenizer->unfinished_from;
  if (unfinished > LIMIT_LINE_BYTES)
    return task_fail(tokenizer->task,
                     "offset %" PRIu64 ": a JSON value is longer than the limit of %zu MiB",
                     tokenizer->unfinished_from, LIMIT_LINE_BYTES >> 20);
  bool is_enough = batch->is_last || held->size + batch->source.size >= unfinished / 4;
  if (is_enough && !held->size) return true;
  held->task = tokenizer->task;
  buffer_append(held, buffer_text(&batch->source));
  if (!is_enough || !task_ok(tokenizer->task)) return false;
  buffer_free(&batch->source);
  batch->source = *held;
  batch->offset = offset;
  *held = (Buffer){0};
  return true;
}

void tokenizer_run(Task *task, Tokenizer *tokenizer, JsonBatch *batch) {
  tokenizer->task = batch->source.task = batch->decoded.task = task;
  batch->tokens.count = batch->decoded.size = 0;
  if (tokenizer->has_failed || !gather_source(tokenizer, batch)) return;
  char *spare = buffer_reserve(&batch->source, JSON_SPARE_BYTES);
  if (!spare) return;
  memset(spare, 0, JSON_SPARE_BYTES); // which ends every scan for plain items
  if (setjmp(tokenizer->out_of_memory) == 0)
    parse_source(tokenizer, batch);
  else
    task_out_of_memory(tokenizer->task);
  buffer_reserve(&batch->decoded, JSON_SPARE_BYTES);
  if (batch->tokens.count) tokenizer->unfinished_from = batch->offset + batch->source.size;
}

Tokenizer *tokenizer_new(Task *task) { return NEW(task, Tokenizer, 1); }

void tokenizer_free(Tokenizer *tokenizer) {
  if (!tokenizer) return;
  free_blocks(tokenizer);
  buffer_free(&tokenizer->held_back);
  memory_free(tokenizer);
}
