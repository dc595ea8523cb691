#include "symbols/signature.h"

#include "base/task.h"

static const char *const QUALIFIERS[] = {" const", " volatile", " restrict", " &&", " &"};

static Text without_clones(Text text) {
  const char *clone = text.size ? memmem(text.data, text.size, " [clone ", 8) : NULL;
  return clone ? text_head(text, (size_t)(clone - text.data)) : text;
}

static Text without_qualifiers(Text text) {
  for (size_t i = COUNT_OF(QUALIFIERS); i-- > 0;)
    if (text_ends_with(text, text_of(QUALIFIERS[i]))) text.size -= strlen(QUALIFIERS[i]);
  return text;
}

// Empty unless the text ends with a list in parentheses.
static Text before_parameters(Text text) {
  if (!text_ends_with(text, TEXT(")"))) return TEXT("");
  for (size_t depth = 0; text.size;) {
    char c = text.data[--text.size];
    depth += c == ')';
    if (c == '(' && !--depth) break;
  }
  return text;
}

static bool is_in_word(char c) {
  return c == '_' || char_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

// The length of an operator's sign that would be taken for brackets, or of a space that follows it.
static size_t angled_sign_size(Text rest) {
  static const char *const SIGNS[] = {"<=>", "<< ", "<<", ">>", "->", "< ", "<", ">"};
  for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
    if (text_starts_with(rest, text_of(SIGNS[i]))) return strlen(SIGNS[i]);
  return 0;
}

// As in `A::f() const::{lambda()#1}`, where the space is within the name.
static bool qualifies_a_scope(Text rest) {
  for (size_t i = 0; i < COUNT_OF(QUALIFIERS); i++)
    if (text_starts_with(rest, text_of(QUALIFIERS[i])))
      rest = text_from(rest, strlen(QUALIFIERS[i]));
  return text_starts_with(rest, TEXT("::"));
}

// The name starts after the last space that is outside all brackets.
static Text without_return_type(Text text) {
  size_t start = 0;
  int64_t enclosed = 0, angled = 0;
  for (size_t at = 0; at < text.size; at++) {
    Text rest = text_from(text, at);
    char c = text.data[at];
    enclosed += (c == '(' || c == '{' || c == '[') - (c == ')' || c == '}' || c == ']');
    // In parentheses, < and > may compare.
    if (enclosed) continue;
    if (text_starts_with(rest, TEXT("operator")) && !(at && is_in_word(text.data[at - 1]))) {
      rest = text_from(rest, strlen("operator"));
      if (!angled && text_starts_with(rest, TEXT(" "))) break;
      at += strlen("operator") + angled_sign_size(rest) - 1;
    }
    angled += (c == '<') - (c == '>');
    if (c == ' ' && !angled && !qualifies_a_scope(rest)) start = at + 1;
  }
  return text_from(text, start);
}

Text signature_name(Text signature) {
  Text whole = without_clones(signature);
  // The demangler spells these with their parameters, whatever it is asked.
  if (text_contains(whole, TEXT(" thunk to ")) || text_contains(whole, TEXT("transaction clone ")))
    return whole;
  Text name = before_parameters(without_qualifiers(whole));
  // Else a second list follows the name of a function that returns a pointer to a function.
  bool may_end_in_list =
      text_ends_with(name, TEXT("operator()")) || text_contains(name, TEXT("::operator "));
  if (!name.size || text_ends_with(name, TEXT(" ")) || text_ends_with(name, TEXT("::operator")) ||
      text_equals(name, TEXT("operator")) || (text_ends_with(name, TEXT(")")) && !may_end_in_list))
    return signature;
  // Only a template is spelled with what it returns.
  return text_ends_with(name, TEXT(">")) ? without_return_type(name) : name;
}
