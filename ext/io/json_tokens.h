// Turns pieces of JSON text into tokens. Nothing else knows yajl.
//
// Beyond the standard it takes comments, a comma before a closing bracket, several documents in a
// row, and strings with bytes that are not UTF-8.
#pragma once

#include "base/buffer.h"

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

// So many bytes may be read from the start of a token's text, however short it is.
enum { JSON_SPARE_BYTES = 8 };

// A piece of the text, and the tokens that end in it.
typedef struct {
  Buffer source;
  uint64_t offset; // of the source in the input
  bool is_last;

  VECTOR(JsonToken) tokens;
  Buffer decoded;
  // What follows the tokens: the end of the input inside a document, or a syntax error.
  bool is_cut;
  char fault[160]; // empty if there is none
  uint64_t fault_offset;
} JsonBatch;

typedef struct Tokenizer Tokenizer;

Tokenizer *tokenizer_new(Task *task);
void tokenizer_free(Tokenizer *tokenizer);

// Finds the tokens of the next piece, on any thread. It may move a source to the front of the next
// batch's. No source may hold a lone surrogate: yajl loses the character after one, and can then
// read past the string.
void tokenizer_run(Task *task, Tokenizer *tokenizer, JsonBatch *batch);
