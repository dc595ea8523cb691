#include "formats/pprof/comments.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "formats/pprof/schema.h"
#include "model/metrics.h"

// pprof's reports leave out comments that start with '#'.
#define PREFIX "#flamegraph "

// A comment is PREFIX, a word, a number, and for some words a space and a subject.
typedef struct {
  Text word, subject;
  int64_t number;
} Comment;

typedef struct {
  Pool *comments;
  Buffer text;
} Composer;

static void compose(Composer *composer, const char *word, int64_t number, Text left,
                    const char *joint, Text right) {
  Buffer *text = &composer->text;
  text->size = 0;
  buffer_printf(text, PREFIX "%s %" PRId64 "%s", word, number, *joint ? " " : "");
  buffer_append(text, left);
  buffer_append_string(text, joint);
  buffer_append(text, right);
  if (task_ok(text->task)) pool_intern(text->task, composer->comments, buffer_text(text));
}

static void compose_count(Composer *composer, const char *word, int64_t count) {
  if (count) compose(composer, word, count, TEXT(""), "", TEXT(""));
}

bool comments_compose(Task *task, const Profile *profile, Pool *comments) {
  Composer composer = {comments, {.task = task}};
  compose_count(&composer, "version", BLOB_VERSION);
  compose_count(&composer, "lost_samples", profile->lost_samples);
  compose_count(&composer, "problems", profile->problem_count);
  compose_count(&composer, "skipped", profile->skipped_count);
  // Metrics go by name and unit, as pprof's own tools may drop or reorder them.
  for (uint32_t i = 0; i < profile->metrics.count; i++) {
    const Metric *metric = &profile->metrics.items[i];
    Text name = profile_text(profile, metric->name), unit = profile_text(profile, metric->unit);
    if (metric->decimals) compose(&composer, "decimals", metric->decimals, name, "/", unit);
    if (i && metric->series != metric[-1].series)
      compose(&composer, "series", metric->series, name, "/", unit);
    if (i == profile->default_metric && metric_find(profile, name) != i)
      compose(&composer, "default", 1, name, "/", unit);
  }
  for (size_t i = 0; i < profile->metadata.count; i++) {
    Label entry = profile->metadata.items[i];
    Text key = profile_text(profile, entry.name);
    compose(&composer, "metadata", (int64_t)key.size, key, "=", profile_text(profile, entry.value));
  }
  buffer_free(&composer.text);
  return task_ok(task);
}

// The number is negative if it is missing or malformed.
static bool comment_parse(Text text, Comment *comment) {
  if (!text_starts_with(text, TEXT(PREFIX))) return false;
  comment->subject = text_from(text, sizeof PREFIX - 1);
  comment->word = text_split(&comment->subject, ' ');
  if (!text_to_integer(text_split(&comment->subject, ' '), &comment->number)) comment->number = -1;
  return true;
}

static bool subject_names_type(const Profile *profile, Text subject, const SampleType *type) {
  Text name = profile_text(profile, type->name), unit = profile_text(profile, type->unit);
  return subject.size == name.size + 1 + unit.size && subject.data[name.size] == '/' &&
         text_starts_with(subject, name) && text_ends_with(subject, unit);
}

static bool apply_to_type(Task *task, Comment comment, SampleType *type) {
  if (text_equals(comment.word, TEXT("series"))) type->starts_series = true;
  if (text_equals(comment.word, TEXT("default"))) type->is_default = true;
  if (!text_equals(comment.word, TEXT("decimals"))) return true;
  if (comment.number < 0 || comment.number > LIMIT_DECIMALS) return false;
  if (type->decimals && type->decimals != comment.number)
    return task_fail(task,
                     "'%.*s' has two scales, as after a merge by another tool; "
                     "use flamegraph_merge",
                     TEXT_SHOWN(comment.subject));
  type->decimals = (unsigned)comment.number;
  return true;
}

// False for a malformed comment. Words of later releases are passed over.
static bool comment_apply(Builder *builder, Comment comment, SampleType *types, size_t type_count) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  if (text_equals(comment.word, TEXT("lost_samples")))
    return comment.number >= 0 && task_add(task, &profile->lost_samples, comment.number);
  if (text_equals(comment.word, TEXT("problems")))
    return comment.number >= 0 && task_add(task, &profile->problem_count, comment.number);
  if (text_equals(comment.word, TEXT("skipped")))
    return comment.number >= 0 && task_add(task, &profile->skipped_count, comment.number);
  if (text_equals(comment.word, TEXT("metadata")))
    return (uint64_t)comment.number < comment.subject.size &&
           builder_metadata(builder, text_head(comment.subject, (size_t)comment.number),
                            text_from(comment.subject, (size_t)comment.number + 1));
  for (size_t i = 0; i < type_count; i++)
    if (subject_names_type(profile, comment.subject, &types[i]) &&
        !apply_to_type(task, comment, &types[i]))
      return false;
  return true;
}

static bool check_version(Builder *builder, const Indices *comments, bool *is_ours) {
  for (size_t i = 0; i < comments->count && task_tick(builder->task, 1); i++) {
    Comment comment;
    if (!comment_parse(profile_text(builder->profile, comments->items[i]), &comment) ||
        !text_equals(comment.word, TEXT("version")))
      continue;
    *is_ours = true;
    if (comment.number > BLOB_VERSION)
      return task_fail(builder->task,
                       "a newer sqlite-flamegraph wrote this profile, in BLOB format %" PRId64
                       "; this one reads up to %d, so upgrade it",
                       comment.number, BLOB_VERSION);
  }
  return task_ok(builder->task);
}

bool comments_apply(Builder *builder, const Indices *comments, SampleType *types, size_t type_count,
                    bool *is_ours) {
  Task *task = builder->task;
  if (!check_version(builder, comments, is_ours)) return false;
  Buffer others = {.task = task};
  for (size_t i = 0; i < comments->count && task_tick(task, 1 + type_count); i++) {
    Text text = profile_text(builder->profile, comments->items[i]);
    Comment comment;
    if (*is_ours && comment_parse(text, &comment)) {
      if (!comment_apply(builder, comment, types, type_count))
        task_fail(task, "the comment '%.*s' is malformed", TEXT_SHOWN(text));
      continue;
    }
    if (others.size) buffer_append_char(&others, '\n');
    buffer_append(&others, text);
  }
  if (others.size) builder_metadata(builder, TEXT("comments"), buffer_text(&others));
  buffer_free(&others);
  return task_ok(task);
}
