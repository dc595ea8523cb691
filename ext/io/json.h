// A cursor that walks JSON as it streams in. What a reader does not ask for passes by:
//
//   for (JsonScope members = json_object(json); json_next(json, members);)
//     if (JSON_AT(json, "id")) json_integer(json, &id);
//
// null stands for a value that is left out. Any other value of the wrong type is rejected.
#pragma once

#include "io/fields.h"
#include "io/json_batches.h"

// An open object or array, by its depth.
typedef uint32_t JsonScope;
#define JSON_DOCUMENTS 0U // the scope of the values at the top level

enum { JSON_KEY_BYTES = 32 }; // what is sure to be kept of a key

typedef struct {
  Task *task;
  JsonType type; // of the current value
  Text text;     // of the current number or string; valid until the cursor moves
  Text key;      // the latest; a long one is cut

  bool may_be_cut; // set by the reader: an early end of the input closes every scope
  bool is_cut;
  uint32_t depth; // after a cut, where it fell

  bool holds_rejections;
  char rejection[160]; // the first one held

  JsonBatches *batches;
  // Of the batch at hand. They are copies, as the second core writes beside it.
  const JsonToken *tokens, *next_token, *tokens_end;
  const char *source, *decoded;
  uint64_t source_offset;
  char key_storage[JSON_KEY_BYTES];
} Json;

// Call json_close whatever happens.
bool json_open(Json *json, Input *input);
void json_close(Json *json);

// The scope of the current value: an empty one if it is null or rejected.
JsonScope json_object(Json *json);
JsonScope json_array(Json *json);

// json_next for any token.
bool json_next_token(Json *json, JsonScope scope);

// Moves to the scope's next value. False at its end, and once the task has failed.
static inline bool json_next(Json *json, JsonScope scope) {
  // Large files are mostly arrays of numbers.
  const JsonToken *token = json->next_token;
  if (token == json->tokens_end || token->type != JSON_NUMBER || token->is_decoded ||
      json->depth != scope || !task_ok(json->task))
    return json_next_token(json, scope);
  json->next_token++;
  json->type = JSON_NUMBER;
  json->text = (Text){json->source + token->start, token->size};
  return true;
}

#define JSON_AT(json, literal) text_equals((json)->key, TEXT(literal))

// The current value, if it is a number of at most eight digits and nothing else. Large files are
// mostly those, in lengths that no branch can foresee, so all eight places are read at once.
static inline bool json_is_short_integer(const Json *json, int64_t *value) {
  uint64_t digits = 0;
  if (json->type != JSON_NUMBER || json->text.size > sizeof digits) return false;
  memcpy(&digits, json->text.data, sizeof digits); // see JSON_SPARE_BYTES
  digits = (little_endian(digits) ^ 0x3030303030303030) << 8 * (sizeof digits - json->text.size);
  if (digits & 0xf0f0f0f0f0f0f0f0) return false; // a sign, a point or an exponent
  digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
  digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
  *value = (uint32_t)(digits * 10000 + (digits >> 32));
  return true;
}

// What the next two do with any other value.
bool json_any_integer(Json *json, int64_t *value);
bool json_any_scaled(Json *json, unsigned shift, int64_t *value);

// Each is true if it set *value. Numbers may be in quotes, and integers may be whole reals.
static inline bool json_integer(Json *json, int64_t *value) {
  return json_is_short_integer(json, value) || json_any_integer(json, value);
}
// As text_to_scaled, for a shift of at most 10.
static inline bool json_scaled(Json *json, unsigned shift, int64_t *value) {
  if (!json_is_short_integer(json, value)) return json_any_scaled(json, shift, value);
  *value *= power_of_ten(shift);
  return true;
}
// Whether the current number, which was read as `value`, is not 0 but was rounded to that.
static inline bool json_has_vanished(const Json *json, int64_t value) {
  for (size_t i = 0; !value && i < json->text.size && (json->text.data[i] | 0x20) != 'e'; i++)
    if (json->text.data[i] >= '1' && json->text.data[i] <= '9') return true;
  return false;
}
// A string or a number. Its data is NULL for anything else.
Text json_text(Json *json);

// About where the current value starts.
uint64_t json_offset(const Json *json);
// Fails the task, saying what should stand in place of the current value. Returns false.
bool json_reject(Json *json, const char *expected);
// Rejects null too.
static inline bool json_require(Json *json, const char *expected) {
  return json->type != JSON_NULL || json_reject(json, expected);
}

// For an object that tells only later whether it is of interest: rejections are held back until
// the release, which reports the first if they matter. It is true if there was none.
void json_hold(Json *json);
bool json_release(Json *json, bool rejections_matter);

// Fails the task with "offset N: " before the message. Returns false.
bool fail_at_offset(Task *task, uint64_t offset, const char *format, ...) PRINTF_LIKE(3);
