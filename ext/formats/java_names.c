#include "formats/java_names.h"

const char *java_primitive_name(char descriptor) {
  switch (descriptor) {
  case 'B': return "byte";
  case 'C': return "char";
  case 'D': return "double";
  case 'F': return "float";
  case 'I': return "int";
  case 'J': return "long";
  case 'S': return "short";
  case 'Z': return "boolean";
  default: return NULL;
  }
}

static Text element_name(Text descriptor) {
  const char *primitive = descriptor.size == 1 ? java_primitive_name(descriptor.data[0]) : NULL;
  if (primitive) return text_of(primitive);
  bool is_class = text_starts_with(descriptor, TEXT("L")) && text_ends_with(descriptor, TEXT(";"));
  return is_class ? (Text){descriptor.data + 1, descriptor.size - 2} : descriptor;
}

void java_append_class_name(Buffer *out, Text stored) {
  size_t dimensions = 0, start = out->size;
  while (dimensions < stored.size && stored.data[dimensions] == '[') dimensions++;
  buffer_append(out, dimensions ? element_name(text_from(stored, dimensions)) : stored);
  for (size_t i = start; i < out->size; i++)
    if (out->data[i] == '/') out->data[i] = '.';
  while (dimensions--) buffer_append(out, TEXT("[]"));
}
