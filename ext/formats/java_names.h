// Java's classes under the names that its source has, for JFR recordings and heap dumps alike.
#pragma once

#include "base/buffer.h"

// The type that a descriptor such as `I` stands for, or NULL.
const char *java_primitive_name(char descriptor);

// HotSpot has `java/lang/String`, `[B` and `[[Ljava/lang/String;`.
void java_append_class_name(Buffer *out, Text stored);
