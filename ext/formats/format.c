#include "formats/format.h"

#include "base/bounds.h"
#include "formats/foreign.h"
#include "formats/readers.h"

enum { FIRST_PROBE_BYTES = 16 << 10 };

// The more a format accepts, the later it stands.
static const Format *const FORMATS[] = {
    &PERF_DATA_FORMAT,   &PERFETTO_FORMAT,     &PPROF_FORMAT,      &SPEEDSCOPE_FORMAT,
    &HEAPPROFILE_FORMAT, &TRACE_EVENTS_FORMAT, &CPUPROFILE_FORMAT, &HEAPTRACK_FORMAT,
    &PERFSPECT_FORMAT,   &PERF_SCRIPT_FORMAT,  &FOLDED_FORMAT,
};

static void list_formats(Task *task) {
  for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
    task_explain(task, "%s%s", i ? ", " : "; the formats are ", FORMATS[i]->name);
}

static const Format *find_named(Task *task, const char *name) {
  for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
    if (strcmp(FORMATS[i]->name, name) == 0) return FORMATS[i];
  task_fail(task, "unknown format '%.100s'", name);
  list_formats(task);
  return NULL;
}

static void fail_unrecognized(Task *task, Text start) {
  Text rest = text_trim(start);
  Text first_line = text_trim(text_split(&rest, '\n'));
  if (!first_line.size) {
    task_fail(task, "the input is empty");
    return;
  }
  if (memchr(start.data, '\0', start.size)) {
    task_fail(task, "not a profile: it looks like binary data, starting with");
    for (size_t i = 0; i < 8 && i < start.size; i++)
      task_explain(task, " %02x", (unsigned char)start.data[i]);
  } else {
    bool is_json = first_line.data[0] == '{' || first_line.data[0] == '[';
    task_fail(task, "not a profile: it looks like %s, starting with '%.*s'",
              is_json ? "other JSON" : "text", TEXT_SHOWN(first_line));
  }
  list_formats(task);
}

// Shows the probes ever more of the input, until one accepts it and all before it have declined.
static const Format *detect(Input *input) {
  Task *task = input->task;
  for (size_t wanted = FIRST_PROBE_BYTES;; wanted *= 4) {
    Text start = input_peek(input, wanted);
    if (!task_ok(task)) return NULL;
    bool is_all = start.size < wanted || wanted >= LIMIT_LINE_BYTES;
    if (start.size > wanted) start.size = wanted;
    const char *advice = foreign_format_advice(start);
    if (advice) {
      task_fail(task, "this is %s", advice);
      return NULL;
    }
    Probe verdict = PROBE_NO;
    for (size_t i = 0; i < COUNT_OF(FORMATS) && (verdict == PROBE_NO || is_all); i++) {
      verdict = FORMATS[i]->probe(start, is_all);
      if (verdict == PROBE_YES) return FORMATS[i];
    }
    if (verdict == PROBE_NO || is_all) {
      fail_unrecognized(task, start);
      return NULL;
    }
  }
}

Profile *format_read(Input *input, const ReadOptions *options) {
  Task *task = input->task;
  const Format *format = options->format ? find_named(task, options->format) : detect(input);
  if (!format) return NULL;
  Builder builder;
  Profile *profile = NULL;
  if (builder_start(&builder, task)) {
    builder.summary = options->summary;
    builder.strict = options->strict;
    builder.profile->format = builder_string(&builder, text_of(format->name));
    if (task_ok(task) && format->read(input, &builder, options)) profile = builder_finish(&builder);
  }
  builder_free(&builder);
  if (!profile) task_locate(task, "%s", format->name);
  return profile;
}
