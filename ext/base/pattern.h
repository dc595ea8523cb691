// PCRE2 patterns. One thread at a time may use a pattern.
#pragma once

#include "base/buffer.h"

typedef struct Pattern Pattern;
typedef Pattern *PatternRef;
typedef VECTOR(PatternRef) Patterns;

Pattern *pattern_compile(Task *task, Text source, bool ignore_case);
void pattern_free(Pattern *pattern);
void patterns_free(Patterns *patterns);
Text pattern_source(const Pattern *pattern);

// Whether the pattern matches part of the subject; never if the subject's data is NULL.
// Backtracking without end fails the task.
bool pattern_matches(Task *task, Pattern *pattern, Text subject);

// Appends the subject with every match replaced; `$1` and `${name}` stand for groups.
bool pattern_replace(Pattern *pattern, Text subject, Text replacement, Buffer *out);
