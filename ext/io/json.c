#include "io/json.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define EMPTY_SCOPE NONE

bool json_open(Json *json, Input *input) {
  *json = (Json){.task = input->task, .batches = json_batches_new(input)};
  return json->batches != NULL;
}

void json_close(Json *json) { json_batches_free(json->batches); }

static bool refill(Json *json) {
  if (json->key.size > sizeof json->key_storage) json->key.size = sizeof json->key_storage;
  if (json->key.size) memmove(json->key_storage, json->key.data, json->key.size);
  json->key.data = json->key_storage;
  json->tokens = json->next_token = json->tokens_end = NULL;
  const JsonBatch *batch = json_batches_next(json->batches);
  if (!batch) return false;
  if (!batch->tokens.count) {
    json->source_offset = batch->offset + batch->source.size;
    json->is_cut = batch->is_cut;
    if (json->is_cut && !json->may_be_cut)
      fail_at_offset(json->task, json->source_offset, "the JSON is cut off");
    return false;
  }
  json->tokens = json->next_token = batch->tokens.items;
  json->tokens_end = json->tokens + batch->tokens.count;
  json->source = buffer_text(&batch->source).data;
  json->decoded = batch->decoded.data;
  json->source_offset = batch->offset;
  return true;
}

static inline const JsonToken *advance(Json *json) {
  if (json->next_token == json->tokens_end && !refill(json)) return NULL;
  const JsonToken *token = json->next_token++;
  if (token->type >= JSON_OBJECT) json->depth += token->type == JSON_END ? UINT32_MAX : 1;
  return token;
}

static inline Text token_text(const Json *json, const JsonToken *token) {
  return (Text){(token->is_decoded ? json->decoded : json->source) + token->start, token->size};
}

bool json_next_token(Json *json, JsonScope scope) {
  if (scope == EMPTY_SCOPE || !task_ok(json->task)) return false;
  while (json->depth > scope)
    if (!advance(json)) return false;
  const JsonToken *token = advance(json);
  if (token && token->type == JSON_KEY) {
    json->key = token_text(json, token);
    token = advance(json);
  }
  if (!token) return false;
  json->type = token->type;
  json->text = token_text(json, token);
  return json->type != JSON_END;
}

static JsonScope enter(Json *json, JsonType type, const char *expected) {
  if (json->type == type) return json->depth;
  if (json->type != JSON_NULL) json_reject(json, expected);
  return EMPTY_SCOPE;
}

JsonScope json_object(Json *json) { return enter(json, JSON_OBJECT, "an object"); }

JsonScope json_array(Json *json) { return enter(json, JSON_ARRAY, "an array"); }

static bool has_text(const Json *json) {
  return json->type == JSON_NUMBER || json->type == JSON_STRING;
}

bool json_any_integer(Json *json, int64_t *value) {
  if (json->type == JSON_NULL) return false;
  int64_t digits = 0;
  unsigned decimals = 0;
  if (!has_text(json) ||
      !(text_to_integer(json->text, &digits) || text_to_decimal(json->text, &digits, &decimals)) ||
      decimals || digits == INT64_MIN || json_has_vanished(json, digits))
    return json_reject(json, "a 64-bit integer");
  *value = digits;
  return true;
}

bool json_any_scaled(Json *json, unsigned shift, int64_t *value) {
  if (json->type == JSON_NULL) return false;
  int64_t scaled = 0;
  if (!has_text(json) || !text_to_scaled(json->text, shift, &scaled) || scaled == INT64_MIN)
    return json_reject(json, "a number within range");
  *value = scaled;
  return true;
}

Text json_text(Json *json) {
  if (has_text(json)) return json->text;
  if (json->type != JSON_NULL) json_reject(json, "a string");
  return (Text){0};
}

uint64_t json_offset(const Json *json) {
  if (json->next_token == json->tokens) return json->source_offset;
  const JsonToken *token = json->next_token - 1;
  uint64_t end = json->source_offset + token->end;
  uint64_t size = token->size + (token->type != JSON_NUMBER);
  return end > size ? end - size : 0;
}

bool json_reject(Json *json, const char *expected) {
  static const char *const FOUND[JSON_END + 1] = {[JSON_NULL] = "null",
                                                  [JSON_BOOLEAN] = "a boolean",
                                                  [JSON_OBJECT] = "an object",
                                                  [JSON_ARRAY] = "an array"};
  if (!json->rejection[0]) {
    const char *quote = json->type == JSON_STRING ? "\"" : "";
    Text found = has_text(json) ? json->text : text_of(FOUND[json->type]);
    if (found.size > 40) found.size = 40;
    bool has_key = json->key.size > 0;
    (void)snprintf(json->rejection, sizeof json->rejection,
                   "offset %" PRIu64 ": expected %s%s%.*s%s, found %s%.*s%s", json_offset(json),
                   expected, has_key ? " after \"" : "", TEXT_SHOWN(json->key), has_key ? "\"" : "",
                   quote, TEXT_SHOWN(found), quote);
  }
  return !json->holds_rejections && task_fail(json->task, "%s", json->rejection);
}

void json_hold(Json *json) { json->holds_rejections = true; }

bool json_release(Json *json, bool rejections_matter) {
  bool was_clean = !json->rejection[0];
  if (!was_clean && rejections_matter) task_fail(json->task, "%s", json->rejection);
  json->holds_rejections = false;
  json->rejection[0] = '\0';
  return was_clean;
}

bool fail_at_offset(Task *task, uint64_t offset, const char *format, ...) {
  char cause[sizeof task->message / 2];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return task_fail(task, "offset %" PRIu64 ": %s", offset, cause);
}
