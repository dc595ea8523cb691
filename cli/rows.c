// A statement's result for machines, or as the one value that it is.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "job.h"
#include "render/escape.h"

enum { FLUSHED_BYTES = 1 << 16 };

bool next_row(Job *job, sqlite3_stmt *statement) {
  if (!job_step(job, statement)) return false;
  int verdict = job->command->flags & FLAGS_RUNS ? find_column(statement, "verdict") : -1;
  if (verdict >= 0 && text_equals(column_text(&job->task, statement, verdict), TEXT("grew")))
    job->has_grown = true;
  return true;
}

int find_column(sqlite3_stmt *statement, const char *name) {
  for (int i = 0; i < sqlite3_column_count(statement); i++)
    if (text_equals(text_of(sqlite3_column_name(statement, i)), text_of(name))) return i;
  return -1;
}

Text text_in(Task *task, sqlite3_stmt *row, const char *column) {
  int index = find_column(row, column);
  return index < 0 ? (Text){0} : column_text(task, row, index);
}

static Text blob_of(sqlite3_stmt *statement, int column) {
  const char *bytes = sqlite3_column_blob(statement, column);
  return (Text){bytes, (size_t)sqlite3_column_bytes(statement, column)};
}

// No byte of a profile's names may steer the terminal.
static void append_lines(Job *job, Text text) {
  if (!job->is_terminal) buffer_append(&job->out, text);
  while (job->is_terminal && text.size) {
    bool has_end = text_contains(text, TEXT("\n"));
    append_fitted(&job->out, text_split(&text, '\n'), LIMIT_OUTPUT_BYTES, FOR_TERMINAL);
    if (has_end) buffer_append_char(&job->out, '\n');
  }
}

static void append_csv_text(Job *job, Text text) {
  bool needs_quotes = !text.size || char_is_space(text.data[0]);
  for (size_t i = 0; i < text.size; i++) needs_quotes |= strchr("\",\r\n", text.data[i]) != NULL;
  Buffer field = {.task = &job->task};
  if (needs_quotes) buffer_append_char(&field, '"');
  append_quoted(&field, text, '"');
  if (needs_quotes) buffer_append_char(&field, '"');
  append_lines(job, buffer_text(&field));
  buffer_free(&field);
}

static void append_json_text(Job *job, Text text) {
  Buffer string = {.task = &job->task};
  buffer_append_json(&string, text);
  append_lines(job, buffer_text(&string));
  buffer_free(&string);
}

// With no more digits than it takes to read the same value back. The command keeps the locale "C".
static void append_exact_real(Buffer *out, double real) {
  char text[32] = "";
  for (int digits = 15; digits <= 17; digits++)
    if (snprintf(text, sizeof text, "%.*g", digits, real) > 0 && strtod(text, NULL) == real) break;
  buffer_append_string(out, text);
}

// A BLOB is in hex, and a real has all its digits.
static void append_exact(Job *job, sqlite3_stmt *statement, int column) {
  Buffer *out = &job->out;
  bool is_json = job->layout == AS_JSON;
  int type = sqlite3_column_type(statement, column);
  double real = type == SQLITE_FLOAT ? sqlite3_column_double(statement, column) : 0;
  if (type == SQLITE_NULL) {
    buffer_append_string(out, is_json ? "null" : "");
  } else if (type == SQLITE_INTEGER) {
    buffer_append_integer(out, sqlite3_column_int64(statement, column));
  } else if (isinf(real)) {
    buffer_append_string(out, real < 0 ? "-9e999" : "9e999");
  } else if (type == SQLITE_FLOAT) {
    append_exact_real(out, real);
  } else if (type == SQLITE_BLOB) {
    buffer_append_char(out, '"');
    buffer_append_hex(out, blob_of(statement, column));
    buffer_append_char(out, '"');
  } else if (is_json) {
    append_json_text(job, column_text(&job->task, statement, column));
  } else {
    append_csv_text(job, column_text(&job->task, statement, column));
  }
}

static bool print_for_machines(Job *job, sqlite3_stmt *statement) {
  Buffer *out = &job->out;
  bool is_json = job->layout == AS_JSON;
  int count = sqlite3_column_count(statement);
  for (int i = 0; !is_json && i < count; i++) {
    append_csv_text(job, text_of(sqlite3_column_name(statement, i)));
    buffer_append_char(out, i + 1 < count ? ',' : '\n');
  }
  size_t row = 0, most = row_limit(job, 0);
  for (; (!most || row < most) && next_row(job, statement); row++) {
    if (is_json) buffer_append_string(out, row ? ",\n{" : "[{");
    for (int i = 0; i < count; i++) {
      if (i) buffer_append_char(out, ',');
      if (is_json) {
        append_json_text(job, text_of(sqlite3_column_name(statement, i)));
        buffer_append_char(out, ':');
      }
      append_exact(job, statement, i);
    }
    buffer_append_char(out, is_json ? '}' : '\n');
    if (out->size > FLUSHED_BYTES) output_flush(job);
  }
  if (is_json) buffer_append_string(out, row ? "]\n" : "[]\n");
  return task_ok(&job->task);
}

size_t row_limit(Job *job, size_t usual) {
  const char *given = flag_value(job, "limit");
  int64_t limit = (int64_t)usual;
  if (given && (!text_to_integer(text_of(given), &limit) || limit < 0))
    task_fail(&job->task, "--limit takes a number of rows, and not '%.100s'", given);
  return (size_t)limit;
}

// The rows of a single column go out as they are, so that a picture or a profile can be one.
static bool print_values(Job *job, sqlite3_stmt *statement) {
  while (next_row(job, statement)) {
    if (sqlite3_column_type(statement, 0) == SQLITE_BLOB) {
      if (job->is_terminal) return task_fail(&job->task, "the result is binary: give -o FILE");
      buffer_append(&job->out, blob_of(statement, 0));
    } else {
      Text text = column_text(&job->task, statement, 0);
      append_lines(job, text);
      if (job_is(job, "sql") && !text_ends_with(text, TEXT("\n")))
        buffer_append_char(&job->out, '\n');
    }
    if (job->out.size > FLUSHED_BYTES) output_flush(job);
  }
  return task_ok(&job->task);
}

bool print_rows(Job *job, sqlite3_stmt *statement) {
  int count = sqlite3_column_count(statement);
  if (!count || (count == 1 && !job->is_layout_named)) return print_values(job, statement);
  bool is_for_people = job->layout == AS_TABLE || job->layout == AS_MARKDOWN;
  return (is_for_people ? print_table : print_for_machines)(job, statement);
}
