#include "io/json_tokens.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

#include "base/bounds.h"

enum {
  BATCH_BYTES = 16 << 10,
  ESCAPE_BYTES = 6,       // \uXXXX
  MOST_BLOCKS = 16,       // yajl holds eight at most
  RESTARTABLE_DEPTH = 64, // the bits of Tokenizer.objects
};

struct Tokenizer {
  Input *input;
  Task *task;
  yajl_handle parser;
  void *blocks[MOST_BLOCKS];
  jmp_buf out_of_memory;

  JsonBatch *batch; // NULL while tokens are not wanted
  size_t depth;
  uint64_t objects; // a bit for each open level, set for an object

  TokensStatus status; // what follows the last batch
  char fault[160];
  uint64_t fault_offset;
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
    token.end = (uint32_t)yajl_get_bytes_consumed(tokenizer->parser);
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

// The code unit of the \u escape that starts the text, or 0.
static uint64_t escaped_unit(Text text) {
  uint64_t unit = 0;
  bool is_escape = text.size >= ESCAPE_BYTES && text_starts_with(text, TEXT("\\u"));
  return is_escape && text_to_hex((Text){text.data + 2, 4}, &unit) ? unit : 0;
}

// Takes about `size` bytes as the batch's source, never half an escape. yajl loses the character
// after a lone surrogate and can then read past the string, so it must not see one.
static void take_source(Tokenizer *tokenizer, JsonBatch *batch, size_t size) {
  Text ahead = input_peek(tokenizer->input, size + 2 * (size_t)ESCAPE_BYTES);
  if (ahead.size > size + 2 * (size_t)ESCAPE_BYTES) ahead.size = size + 2 * (size_t)ESCAPE_BYTES;
  if (size > ahead.size) size = ahead.size;
  batch->offset = tokenizer->input->offset;
  batch->source.size = 0;
  buffer_append(&batch->source, ahead);
  if (!task_ok(tokenizer->task)) return;
  size_t at = 0;
  for (const char *found; at < size && (found = memchr(ahead.data + at, '\\', size - at));) {
    at = (size_t)(found - ahead.data);
    uint64_t unit = escaped_unit(text_from(ahead, at));
    if (unit >> 11 != 0xd800 >> 11) {
      at += 2;
    } else if (unit < 0xdc00 &&
               escaped_unit(text_from(ahead, at + ESCAPE_BYTES)) >> 10 == 0xdc00 >> 10) {
      at += 2 * (size_t)ESCAPE_BYTES;
    } else {
      memset(batch->source.data + at + 2, 'f', 3);
      batch->source.data[at + ESCAPE_BYTES - 1] = 'd';
      at += ESCAPE_BYTES;
    }
  }
  if (at > size) size = at < ahead.size ? at : ahead.size;
  batch->source.size = size;
}

// Whether yajl stopped at a bracket that is wrong only in following a comma.
static bool is_trailing_comma(const Tokenizer *tokenizer, char last, Text complaint) {
  if (!tokenizer->depth || tokenizer->depth > RESTARTABLE_DEPTH) return false;
  return is_object(tokenizer, tokenizer->depth - 1)
             ? last == '}' && text_contains(complaint, TEXT("invalid object key"))
             : last == ']' && text_contains(complaint, TEXT("unallowed token"));
}

// Notes yajl's error, or recovers from it. Gives the number of bytes that are done with.
static size_t handle_error(Tokenizer *tokenizer, Text source, yajl_status status) {
  size_t done = yajl_get_bytes_consumed(tokenizer->parser);
  if (done > source.size) done = source.size;
  Text complaint = text_trim(text_of((char *)yajl_get_error(tokenizer->parser, 0, NULL, 0)));
  if (done && is_trailing_comma(tokenizer, source.data[done - 1], complaint)) {
    free_blocks(tokenizer);
    return done - 1;
  }
  text_split(&complaint, ':');
  if (status == yajl_status_client_canceled)
    (void)snprintf(tokenizer->fault, sizeof tokenizer->fault,
                   "JSON is nested deeper than the limit of %d", LIMIT_JSON_DEPTH);
  else
    (void)snprintf(tokenizer->fault, sizeof tokenizer->fault, "broken JSON:%.*s",
                   TEXT_SHOWN(complaint));
  tokenizer->status = TOKENS_FAILED;
  tokenizer->fault_offset = tokenizer->input->offset + done - (done > 0);
  return done;
}

static void parse_source(Tokenizer *tokenizer, JsonBatch *batch) {
  tokenizer->batch = NULL;
  if (!tokenizer->parser) start_parser(tokenizer);
  tokenizer->batch = batch;
  Text source = buffer_text(&batch->source);
  if (!source.size) {
    bool is_whole = yajl_complete_parse(tokenizer->parser) == yajl_status_ok;
    tokenizer->status = is_whole || !batch->offset ? TOKENS_ENDED : TOKENS_CUT;
    return;
  }
  yajl_status status = feed(tokenizer, source);
  size_t done = status == yajl_status_ok ? source.size : handle_error(tokenizer, source, status);
  input_skip(tokenizer->input, done);
}

static void parse_guarded(Tokenizer *tokenizer, JsonBatch *batch) {
  if (setjmp(tokenizer->out_of_memory) == 0)
    parse_source(tokenizer, batch);
  else
    task_out_of_memory(tokenizer->task);
}

TokensStatus tokenizer_next(Tokenizer *tokenizer, JsonBatch *batch) {
  Task *task = tokenizer->task;
  uint64_t start = tokenizer->input->offset;
  batch->tokens.count = batch->decoded.size = 0;
  while (tokenizer->status == TOKENS_MORE && !batch->tokens.count && task_ok(task)) {
    // yajl scans an unfinished token again at each feed, so a long one gets ever larger feeds.
    size_t unfinished = (size_t)(tokenizer->input->offset - start);
    if (unfinished > LIMIT_LINE_BYTES)
      task_fail(task, "offset %" PRIu64 ": a JSON value is longer than the limit of %zu MiB", start,
                LIMIT_LINE_BYTES >> 20);
    // A new parser may soon meet the next trailing comma, and what it leaves is taken again.
    take_source(tokenizer, batch, (tokenizer->parser ? BATCH_BYTES : 256) + unfinished / 4);
    if (task_tick(task, 1 + batch->source.size / 16)) parse_guarded(tokenizer, batch);
  }
  if (task_ok(task) && batch->tokens.count) return TOKENS_MORE;
  if (tokenizer->status == TOKENS_FAILED)
    task_fail(task, "offset %" PRIu64 ": %s", tokenizer->fault_offset, tokenizer->fault);
  batch->tokens.count = 0;
  return task_ok(task) ? tokenizer->status : TOKENS_FAILED;
}

Tokenizer *tokenizer_new(Input *input) {
  Tokenizer *tokenizer = NEW(input->task, Tokenizer, 1);
  if (!tokenizer) return NULL;
  tokenizer->input = input;
  tokenizer->task = input->task;
  return tokenizer;
}

void tokenizer_free(Tokenizer *tokenizer) {
  if (tokenizer) free_blocks(tokenizer);
  memory_free(tokenizer);
}
