#include "sqlite/option_values.h"

#include "base/sort.h"

enum { PATTERN_COST = 256 }; // of compiling one, in a task's units

const OptionNode *option_first_item(const OptionNode *node) {
  return node->type == JSON_ARRAY ? node->first_child : node;
}

const OptionNode *option_next_item(const OptionNode *node, const OptionNode *item) {
  return node->type == JSON_ARRAY ? item->next_sibling : NULL;
}

bool option_wrong_type(Call *call, const OptionNode *node, const char *wanted) {
  static const char *const found[] = {"null", "this number", "a string", "an array", "an object"};
  return task_fail(&call->task, "must be %s, not %s", wanted,
                   node->is_boolean ? "a boolean" : found[node->type]);
}

int option_choose(Task *task, const char *word, const char *const *choices) {
  for (int i = 0; choices[i]; i++)
    if (strcmp(word, choices[i]) == 0) return i;
  task_fail(task, "unknown value '%.100s'", word);
  for (int i = 0; choices[i]; i++)
    task_explain(task, "%s%s", i ? ", " : "; use one of ", choices[i]);
  return -1;
}

bool option_string(Call *call, const OptionNode *node, void *field) {
  if (node->type != JSON_STRING) return option_wrong_type(call, node, "a string");
  *(const char **)field = node->value.text.data;
  return true;
}

bool option_strings(Call *call, const OptionNode *node, void *field) {
  for (const OptionNode *item = option_first_item(node); item;
       item = option_next_item(node, item)) {
    const char *string = NULL;
    if (!option_string(call, item, &string) || !VECTOR_PUSH(&call->task, (Strings *)field, string))
      return false;
  }
  return true;
}

static bool to_integer(const OptionNode *node, int64_t *integer) {
  if (node->type != JSON_NUMBER) return false;
  *integer = node->value.integer;
  if (node->value.type == SQLITE_INTEGER) return true;
  if (!(node->value.real > -0x1p63 && node->value.real < 0x1p63)) return false;
  *integer = (int64_t)node->value.real;
  return (double)*integer == node->value.real;
}

bool option_boolean(Call *call, const OptionNode *node, void *field) {
  int64_t integer = 0;
  if (!to_integer(node, &integer) || (integer != 0 && integer != 1))
    return option_wrong_type(call, node, "a boolean (true, false, 1 or 0)");
  *(bool *)field = integer;
  return true;
}

bool option_integer(Call *call, const OptionNode *node, void *field) {
  return (!node->is_boolean && to_integer(node, field)) ||
         option_wrong_type(call, node, "an integer");
}

bool option_size(Call *call, const OptionNode *node, void *field) {
  return option_integer(call, node, field) &&
         (*(int64_t *)field >= 0 || task_fail(&call->task, "must not be negative"));
}

bool option_integers(Call *call, const OptionNode *node, void *field) {
  Numbers *numbers = field;
  // An empty array selects nothing, so it must not look like a list that was left out.
  if (!VECTOR_RESERVE(&call->task, numbers, 1)) return false;
  for (const OptionNode *item = option_first_item(node); item;
       item = option_next_item(node, item)) {
    int64_t integer = 0;
    if (item->is_boolean || !to_integer(item, &integer))
      return option_wrong_type(call, item, "an integer or an array of integers");
    if (!VECTOR_PUSH(&call->task, numbers, integer)) return false;
  }
  numbers_sort(numbers->items, numbers->count);
  return true;
}

bool option_percentage(Call *call, const OptionNode *node, void *field) {
  double share = -1;
  if (node->type == JSON_NUMBER && !node->is_boolean)
    share = node->value.type == SQLITE_INTEGER ? (double)node->value.integer : node->value.real;
  if (!(share >= 0 && share <= 100)) return option_wrong_type(call, node, "a number from 0 to 100");
  *(double *)field = share;
  return true;
}

static bool is_array_of_strings(Call *call, const char *text) {
  return text[0] == '[' &&
         call_integer(
             call, 0,
             "SELECT min(type = 'text') FROM temp.json_each(iif(json_valid(%Q), %Q, '[]'))", text,
             text);
}

bool option_pattern(Call *call, const OptionNode *node, void *field) {
  if (node->type != JSON_STRING) return option_wrong_type(call, node, "a pattern, as a string");
  if (!task_tick(&call->task, PATTERN_COST)) return false;
  if (is_array_of_strings(call, node->value.text.data))
    return task_fail(&call->task,
                     "the pattern '%.*s' is a JSON array that got quoted; wrap it in json()",
                     TEXT_SHOWN(node->value.text));
  if (task_ok(&call->task))
    *(Pattern **)field = pattern_compile(&call->task, node->value.text, false);
  return task_ok(&call->task);
}

bool option_patterns(Call *call, const OptionNode *node, void *field) {
  Patterns *patterns = field;
  for (const OptionNode *item = option_first_item(node); item;
       item = option_next_item(node, item)) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    if (!VECTOR_RESERVE(&call->task, patterns, patterns->count + 1) ||
        !option_pattern(call, item, &patterns->items[patterns->count]))
      return false;
    patterns->count++;
  }
  return true;
}
