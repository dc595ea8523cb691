// The builder's problems and metadata.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "model/builder.h"

enum { REASON_BYTES = 512 };

static bool note(Builder *builder, int64_t line, bool is_fatal, const char *reason) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (is_fatal) {
    task_fail(task, "%s (an error because of the option strict)", reason);
    return line != NO_NUMBER && task_locate(task, "line %" PRId64, line);
  }
  if (!task_add(task, &profile->problem_count, 1)) return false;
  if (profile->problems.count == LIMIT_LISTED_PROBLEMS) return task_ok(task);
  Buffer printable = {.task = task};
  buffer_append_printable(&printable, text_of(reason));
  Problem problem = {line, builder_string(builder, buffer_text(&printable))};
  buffer_free(&printable);
  return task_ok(task) && VECTOR_PUSH(task, &profile->problems, problem);
}

bool builder_skipped(Builder *builder, int64_t line, const char *format, ...) {
  char reason[REASON_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return task_ok(builder->task) && note(builder, line, builder->strict, reason);
}

bool builder_problem(Builder *builder, int64_t line, const char *format, ...) {
  char reason[REASON_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return task_ok(builder->task) && note(builder, line, false, reason);
}

bool builder_metadata(Builder *builder, Text key, Text value) {
  Profile *profile = builder->profile;
  Label entry = {builder_string(builder, key), builder_string(builder, value)};
  if (!task_ok(builder->task)) return false;
  for (size_t i = 0; i < profile->metadata.count; i++) {
    if (profile->metadata.items[i].name != entry.name) continue;
    profile->metadata.items[i] = entry;
    return true;
  }
  if (profile->metadata.count == LIMIT_METADATA_KEYS)
    return builder_problem(builder, NO_NUMBER, "metadata '%.*s' is past the first %d keys",
                           TEXT_SHOWN(key), LIMIT_METADATA_KEYS);
  return VECTOR_PUSH(builder->task, &profile->metadata, entry);
}
