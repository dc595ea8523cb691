#include "formats/firefox/location.h"

// Each `cut` takes something off the end of *text, or is false and leaves it as it was.

static bool cut(Text *text, Text suffix) {
  if (!text_ends_with(*text, suffix)) return false;
  text->size -= suffix.size;
  return true;
}

static bool cut_number(Text *text, Text before, Text after, int64_t *number) {
  Text rest = *text;
  if (!cut(&rest, after)) return false;
  Text whole = rest;
  while (rest.size && char_is_digit(rest.data[rest.size - 1])) rest.size--;
  Text digits = text_from(whole, rest.size);
  if (!cut(&rest, before) || !text_to_integer(digits, number)) return false;
  *text = rest;
  return true;
}

// The last `opening` and what follows it.
static bool cut_from_last(Text *text, Text opening, Text *tail) {
  for (Text head = *text; head.size >= opening.size; head.size--) {
    if (head.data[head.size - 1] != opening.data[opening.size - 1] ||
        !text_ends_with(head, opening))
      continue;
    *tail = text_from(*text, head.size);
    text->size = head.size - opening.size;
    return true;
  }
  return false;
}

// `:line` or `:line:column`
static bool cut_position(Text *text, GeckoLocation *location) {
  int64_t last = 0;
  if (!cut_number(text, TEXT(":"), TEXT(""), &last)) return false;
  if (cut_number(text, TEXT(":"), TEXT(""), &location->line))
    location->column = last;
  else
    location->line = last;
  return true;
}

static bool parse_native(Text text, GeckoLocation *location) {
  int64_t offset = 0;
  (void)cut_number(&text, TEXT(" + "), TEXT(""), &offset);
  if (!cut(&text, TEXT(")")) || !cut_from_last(&text, TEXT(" (in "), &location->library))
    return false;
  if (cut_from_last(&location->library, TEXT(") ("), &location->file))
    (void)cut_position(&location->file, location);
  location->name = text;
  return !text_contains(location->library, TEXT(")"));
}

static bool parse_script(Text text, GeckoLocation *location) {
  int64_t source = 0;
  (void)cut_number(&text, TEXT("["), TEXT("]"), &source);
  bool has_name = cut(&text, TEXT(")"));
  if (!cut_position(&text, location)) return false;
  location->file = text;
  if (has_name && !cut_from_last(&text, TEXT(" ("), &location->file)) return false;
  if (has_name) location->name = text;
  // A loader lists itself before the script that it loaded.
  Text loaders = location->file;
  (void)cut_from_last(&loaders, TEXT(" -> "), &location->file);
  return has_name || location->file.size;
}

GeckoLocation gecko_location_parse(Text text) {
  GeckoLocation native = {0}, script = {0};
  if (parse_native(text, &native)) return native;
  return parse_script(text, &script) ? script : (GeckoLocation){.name = text};
}
