// JSON text as batches of tokens. Nothing else knows yajl.
//
// Beyond the standard it takes comments, a comma before a closing bracket, several documents in a
// row, and strings with bytes that are not UTF-8. A lone surrogate becomes U+FFFD.
#pragma once

#include "base/buffer.h"
#include "io/input.h"

typedef enum {
  JSON_NULL,
  JSON_BOOLEAN,
  JSON_NUMBER,
  JSON_STRING,
  JSON_KEY,
  JSON_OBJECT,
  JSON_ARRAY,
  JSON_END // of an object or an array
} JsonType;

typedef struct {
  uint8_t type;
  bool is_decoded;      // the text is among the batch's decoded texts, not in its source
  uint32_t start, size; // of the text of a number, a string or a key
  uint32_t end;         // in the batch's source
} JsonToken;

typedef struct {
  VECTOR(JsonToken) tokens;
  Buffer source, decoded;
  uint64_t offset; // of the source in the input
} JsonBatch;

typedef enum {
  TOKENS_MORE,
  TOKENS_ENDED,
  TOKENS_CUT, // the input ends inside a document
  TOKENS_FAILED
} TokensStatus;

typedef struct Tokenizer Tokenizer;

Tokenizer *tokenizer_new(Input *input);
void tokenizer_free(Tokenizer *tokenizer);

// Replaces the batch's tokens with at least one more. A syntax error fails the task only once the
// tokens before it have been given.
TokensStatus tokenizer_next(Tokenizer *tokenizer, JsonBatch *batch);
