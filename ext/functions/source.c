#include "functions/source.h"
#include "io/decoders.h"

#define NULL_ADVICE "readfile gives NULL for a path that does not exist"

Profile *source_read(Call *call, sqlite3_value *argument, const ReadOptions *options) {
  Task *task = &call->task;
  ReadOptions read = *options;
  const char *path = NULL;
  Input *input = NULL;
  if (argument_is_null(argument)) {
    task_fail(task, "the input is NULL (" NULL_ADVICE ")");
  } else if (sqlite3_value_type(argument) == SQLITE_BLOB) {
    Text bytes = argument_bytes(task, argument);
    if (bytes.data) input = input_open_memory(task, bytes);
  } else {
    path = argument_string(task, argument, "a path");
    read.symbols.may_open_files = true;
    if (path) input = input_open_file(task, path);
  }
  Profile *profile = input ? format_read(input, &read) : NULL;
  input_close(input);
  if (!profile && path) task_locate(task, "%.300s", path);
  return profile;
}

bool source_open(Call *call, sqlite3_value *argument, const Options *options, Source *source) {
  *source = (Source){.indexed = &source->own};
  int type = argument ? sqlite3_value_type(argument) : SQLITE_TEXT;
  if (type == SQLITE_BLOB) {
    source->own.profile = source_read(call, argument, &options->read);
    return source->own.profile != NULL;
  }
  if (type != SQLITE_TEXT)
    return task_fail(&call->task, "the source must be a profile's name or a BLOB, not %s",
                     type == SQLITE_NULL ? "NULL (" NULL_ADVICE ")" : "a number");
  const char *name = argument_string(&call->task, argument, "a profile's name");
  if (task_ok(&call->task))
    source->stored = stored_profile(call, options->schema, name && *name ? name : NULL);
  if (source->stored) source->indexed = &source->stored->indexed;
  return source->stored != NULL;
}

void source_close(Source *source) {
  stored_release(source->stored);
  indexed_free(&source->own);
  *source = (Source){0};
}

bool subject_open(Call *call, sqlite3_value **arguments, unsigned groups, Subject *subject) {
  *subject = (Subject){0};
  if (!options_parse(call, arguments[1], groups, &subject->options) ||
      !source_open(call, arguments[0], &subject->options, &subject->source))
    return false;
  subject->profile = subject->source.indexed->profile;
  return true;
}

void subject_close(Subject *subject) {
  source_close(&subject->source);
  options_free(&subject->options);
}
