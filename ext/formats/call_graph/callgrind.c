// The reader of valgrind's `cl-format`, which callgrind, cachegrind and Xdebug write. Lines such as
// `fn=` say where the lines of costs that follow belong.
#include <inttypes.h>

#include "base/bounds.h"
#include "formats/call_graph/estimate.h"
#include "formats/call_graph/index.h"
#include "formats/id_cache.h"
#include "formats/readers.h"

enum { MOST_POSITIONS = 3 }; // instr, bb and line

typedef enum { OBJECT_NAMES, FILE_NAMES, FUNCTION_NAMES, NAME_KINDS } NameKind;

typedef struct {
  Task *task;
  Builder *builder;
  CallGraph graph;
  IntMap names[NAME_KINDS]; // by the number that stands for them
  IdCache cached_names[NAME_KINDS];
  GraphIndex index;
  Pool event_names; // by metric + 1

  // From the header of the part at hand.
  uint32_t events[LIMIT_GRAPH_EVENTS]; // the metric of each column
  size_t event_count, position_count, line_position;
  int64_t pid, tid;
  StringId command;
  uint32_t origin;                  // NONE until needed
  int64_t sums[LIMIT_GRAPH_EVENTS]; // of self costs since the last `totals:`, by column
  const char *last_key;             // that this creator ends a part with, or NULL
  bool is_part_open;

  StringId object, file, function_file, name;
  StringId callee_object, callee_file, callee_name;
  bool has_callee_object, is_in_call;
  uint32_t function; // NONE until needed
  int64_t line;
} Reader;

// ---- Probing.

static bool is_header_key(Text key) {
  static const char *const KEYS[] = {"version",   "creator", "pid",    "thread",  "part",   "cmd",
                                     "positions", "event",   "events", "summary", "totals", "desc"};
  for (size_t i = 0; i < COUNT_OF(KEYS); i++)
    if (text_equals(key, text_of(KEYS[i]))) return true;
  return false;
}

// Xdebug's profiler_append starts each run so.
static bool is_run_separator(Text line) {
  return text_starts_with(line, TEXT("==== NEW PROFILING FILE"));
}

static bool starts_body(Text line) {
  static const char *const KEYS[] = {"fl=", "fi=", "fe=", "fn=", "ob="};
  for (size_t i = 0; i < COUNT_OF(KEYS); i++)
    if (text_starts_with(line, text_of(KEYS[i]))) return true;
  return false;
}

// A header that names events, and then the first line of a body, or the totals of an empty one.
// A command may span lines.
static Probe callgrind_probe(Text start, bool is_all) {
  bool has_events = false, has_command = false, has_header = false;
  while (start.size) {
    Text line = text_trim(text_split(&start, '\n'));
    if (!has_header && text_equals(line, TEXT("# callgrind format"))) return PROBE_YES;
    if (!line.size || line.data[0] == '#' || is_run_separator(line)) continue;
    if (has_events && (starts_body(line) || text_equals(line, TEXT("totals: 0")))) return PROBE_YES;
    Text key = text_split(&line, ':');
    if (!is_header_key(key) && (!has_command || has_events)) return PROBE_NO;
    has_header = true;
    has_command = has_command || text_equals(key, TEXT("cmd"));
    has_events = has_events || (text_equals(key, TEXT("events")) && line.size);
  }
  return has_events && !is_all ? PROBE_NEED_MORE : PROBE_NO;
}

// ---- Numbers and names.

static inline Text skip_spaces(Text text) {
  while (text.size && char_is_space(text.data[0])) text = text_from(text, 1);
  return text;
}

static Text take_word(Text *rest) {
  size_t size = 0;
  while (size < rest->size && !char_is_space(rest->data[size])) size++;
  Text word = text_head(*rest, size);
  *rest = skip_spaces(text_from(*rest, size));
  return word;
}

static bool take_unusual_number(Text *rest, int64_t *value) {
  Text word = take_word(rest);
  uint64_t bits = 0;
  *value = 0;
  if (text_equals(word, TEXT("."))) return true; // no count, in old cachegrind files
  if (!text_starts_with(word, TEXT("0x"))) return text_to_integer(word, value);
  if (!text_to_hex(word, &bits)) return false;
  *value = (int64_t)bits;
  return true;
}

static inline bool take_number(Text *rest, int64_t *value) {
  enum { SAFE_DIGITS = 18 };
  size_t size = 0;
  int64_t number = 0;
  for (; size < rest->size && size < SAFE_DIGITS && char_is_digit(rest->data[size]); size++)
    number = number * 10 + (rest->data[size] - '0');
  if (!size || (size < rest->size && rest->data[size] != ' '))
    return take_unusual_number(rest, value);
  *value = number;
  *rest = skip_spaces(text_from(*rest, size));
  return true;
}

// `name`, or `(7) name`, after which `(7)` will do. valgrind's `???` is no file or object.
static bool read_name(Reader *reader, Text text, NameKind kind, StringId *name) {
  text = text_trim(text);
  size_t size = 1;
  uint64_t number = 0;
  for (; size < text.size && size < 20 && char_is_digit(text.data[size]); size++)
    number = number * 10 + (uint64_t)(text.data[size] - '0');
  bool is_numbered = size > 1 && size < text.size && text.data[0] == '(' && text.data[size] == ')';
  if (is_numbered) text = skip_spaces(text_from(text, size + 1));
  if (is_numbered && !text.size) {
    *name = id_cache_get(&reader->cached_names[kind], number);
    if (*name == NONE) *name = int_map_get(&reader->names[kind], number);
    if (*name != NONE) return true;
    // For a file or an object, this may be how an empty name gets its number.
    if (kind == FUNCTION_NAMES)
      return task_fail(reader->task, "function (%" PRIu64 ") is not defined", number);
  }
  bool is_unknown = kind != FUNCTION_NAMES && (!text.size || text_equals(text, TEXT("???")));
  *name = is_unknown ? NO_STRING : builder_string(reader->builder, text);
  if (is_numbered && int_map_set(reader->task, &reader->names[kind], number, *name))
    id_cache_put(reader->task, &reader->cached_names[kind], reader->names[kind].count, number,
                 *name);
  return task_ok(reader->task);
}

// ---- Functions and sites.

static uint32_t function_named(Reader *reader, StringId object, StringId name, StringId file) {
  Builder *builder = reader->builder;
  if (reader->origin == NONE) {
    uint32_t process = builder_process(builder, reader->pid, reader->command);
    uint32_t thread = builder_thread(builder, process, reader->tid, NO_STRING);
    reader->origin = builder_origin(builder, thread, NO_NUMBER, NO_STRING);
  }
  return index_function(&reader->index, (FunctionName){reader->origin, object, name}, file);
}

static uint32_t site_at_hand(Reader *reader) {
  if (reader->function == NONE)
    reader->function = function_named(reader, reader->object, reader->name, reader->function_file);
  Site site = {reader->function, NONE, reader->file,
               reader->line > 0 && reader->line <= INT32_MAX ? (uint32_t)reader->line : 0};
  if (reader->is_in_call) {
    site.callee = function_named(
        reader, reader->has_callee_object ? reader->callee_object : reader->object,
        reader->callee_name, reader->callee_file ? reader->callee_file : reader->file);
    reader->has_callee_object = false;
    reader->callee_file = NO_STRING;
  }
  return index_site(&reader->index, site);
}

// ---- The body.

static bool malformed(Reader *reader) { return task_fail(reader->task, "the line is malformed"); }

// A position may be relative to the last line of costs. Only source lines are kept.
static bool take_positions(Reader *reader, Text *rest) {
  for (size_t i = 0; i < reader->position_count; i++) {
    if (!rest->size) return false;
    char sign = rest->data[0];
    int64_t number = 0;
    if (sign == '+' || sign == '-' || sign == '*') *rest = text_from(*rest, 1);
    if (sign == '*')
      *rest = skip_spaces(*rest);
    else if (!take_number(rest, &number))
      return false;
    if (i != reader->line_position) continue;
    uint64_t base = char_is_digit(sign) ? 0 : (uint64_t)reader->line;
    reader->line = (int64_t)(sign == '-' ? base - (uint64_t)number : base + (uint64_t)number);
  }
  return true;
}

static bool read_costs(Reader *reader, Text rest) {
  Task *task = reader->task;
  if (!reader->name) return task_fail(task, "costs come before any 'fn=' line");
  if (!take_positions(reader, &rest)) return malformed(reader);
  uint32_t site = site_at_hand(reader);
  if (site == NONE) return false;
  for (size_t i = 0; rest.size; i++) {
    int64_t cost = 0;
    if (!take_number(&rest, &cost)) return malformed(reader);
    if (!cost) continue;
    if (i >= reader->event_count) return task_fail(task, "there are more costs than events");
    if (!graph_add_cost(task, &reader->graph.metrics.items[reader->events[i]], site, cost) ||
        (!reader->is_in_call && !task_add(task, &reader->sums[i], cost)))
      return false;
  }
  reader->is_in_call = false;
  reader->is_part_open = true;
  return true;
}

// Sets *is_known to false if the line is not of the body.
static bool read_place(Reader *reader, Text line, bool *is_known) {
  StringId unused = NO_STRING;
  if (text_take_prefix(&line, TEXT("fn="))) {
    reader->function = NONE;
    reader->function_file = reader->file;
    return read_name(reader, line, FUNCTION_NAMES, &reader->name);
  }
  if (text_take_prefix(&line, TEXT("fl=")) || text_take_prefix(&line, TEXT("fi=")) ||
      text_take_prefix(&line, TEXT("fe="))) {
    return read_name(reader, line, FILE_NAMES, &reader->file);
  }
  if (text_take_prefix(&line, TEXT("cfn=")))
    return read_name(reader, line, FUNCTION_NAMES, &reader->callee_name);
  if (text_take_prefix(&line, TEXT("cfl=")) || text_take_prefix(&line, TEXT("cfi=")))
    return read_name(reader, line, FILE_NAMES, &reader->callee_file);
  if (text_take_prefix(&line, TEXT("calls="))) {
    reader->is_in_call = true;
    return reader->callee_name || task_fail(reader->task, "a call comes before any 'cfn=' line");
  }
  if (text_take_prefix(&line, TEXT("cob="))) {
    reader->has_callee_object = true;
    return read_name(reader, line, OBJECT_NAMES, &reader->callee_object);
  }
  if (text_take_prefix(&line, TEXT("ob=")))
    return read_name(reader, line, OBJECT_NAMES, &reader->object);
  // Jumps have no costs, but may be the first to number a name.
  if (text_take_prefix(&line, TEXT("jfi="))) return read_name(reader, line, FILE_NAMES, &unused);
  if (text_take_prefix(&line, TEXT("jfn=")) || text_take_prefix(&line, TEXT("frfn=")))
    return read_name(reader, line, FUNCTION_NAMES, &unused);
  *is_known = text_take_prefix(&line, TEXT("jump=")) || text_take_prefix(&line, TEXT("jcnd=")) ||
              text_take_prefix(&line, TEXT("rec="));
  return true;
}

// ---- Headers.

static Text unit_of_event(const Reader *reader, Text name) {
  Text creator = profile_metadata(reader->builder->profile, TEXT("creator"));
  if (text_starts_with(creator, TEXT("xdebug")) && text_equals(name, TEXT("Time")))
    return TEXT("microseconds");
  if (text_starts_with(creator, TEXT("xdebug")) && text_equals(name, TEXT("Memory")))
    return TEXT("bytes");
  if (text_equals(name, TEXT("Time_(10ns)"))) return TEXT("10ns");
  if (text_ends_with(name, TEXT("(bytes)"))) return TEXT("bytes");
  if (text_ends_with(name, TEXT("(ns)")) || text_equals(name, TEXT("ns")))
    return TEXT("nanoseconds");
  if (text_ends_with(name, TEXT("(us)")) || text_ends_with(name, TEXT("(µs)")) ||
      text_equals(name, TEXT("microseconds")))
    return TEXT("microseconds");
  return text_ends_with(name, TEXT("(ms)")) ? TEXT("milliseconds") : TEXT("count");
}

static bool read_events(Reader *reader, Text rest) {
  Task *task = reader->task;
  for (reader->event_count = 0; rest.size;) {
    StringId id = pool_intern(task, &reader->event_names, take_word(&rest));
    if (!id) return false;
    if (id > LIMIT_GRAPH_EVENTS)
      return task_fail(task, "more events than the limit of %d", LIMIT_GRAPH_EVENTS);
    Text name = pool_text(&reader->event_names, id);
    for (size_t i = 0; i < reader->event_count; i++)
      if (reader->events[i] == id - 1)
        return task_fail(task, "the event '%.*s' is named twice", TEXT_SHOWN(name));
    GraphMetric metric = {.name = name, .unit = unit_of_event(reader, name)};
    if (id > reader->graph.metrics.count && !VECTOR_PUSH(task, &reader->graph.metrics, metric))
      return false;
    reader->sums[reader->event_count] = 0;
    reader->events[reader->event_count++] = id - 1;
  }
  return reader->event_count || malformed(reader);
}

static bool read_position_kinds(Reader *reader, Text rest) {
  reader->line = 0;
  reader->line_position = MOST_POSITIONS;
  for (reader->position_count = 0; rest.size; reader->position_count++) {
    if (reader->position_count == MOST_POSITIONS) return malformed(reader);
    if (text_equals(take_word(&rest), TEXT("line"))) reader->line_position = reader->position_count;
  }
  return reader->position_count || malformed(reader);
}

static bool check_totals(Reader *reader, Text rest, int64_t line) {
  for (size_t i = 0; i < reader->event_count && rest.size; i++) {
    int64_t total = 0;
    if (!take_number(&rest, &total)) return malformed(reader);
    if (total == reader->sums[i]) continue;
    builder_problem(reader->builder, line, "%.*s: the costs add up to %" PRId64 ", not %" PRId64,
                    TEXT_SHOWN(reader->graph.metrics.items[reader->events[i]].name),
                    reader->sums[i], total);
    break;
  }
  memset(reader->sums, 0, sizeof reader->sums);
  return task_ok(reader->task);
}

static bool read_header(Reader *reader, Text key, Text value, int64_t line) {
  Builder *builder = reader->builder;
  if (reader->last_key && text_equals(key, text_of(reader->last_key))) reader->is_part_open = false;
  if (text_equals(key, TEXT("events"))) return read_events(reader, value);
  if (text_equals(key, TEXT("positions"))) return read_position_kinds(reader, value);
  if (text_equals(key, TEXT("totals"))) return check_totals(reader, value, line);
  if (text_equals(key, TEXT("version"))) {
    Text major = text_split(&value, '.');
    return text_equals(major, TEXT("0")) || text_equals(major, TEXT("1")) ||
           task_fail(reader->task, "version %.*s is not read, only 1", TEXT_SHOWN(major));
  }
  if (text_equals(key, TEXT("creator"))) {
    reader->last_key = text_starts_with(value, TEXT("callgrind-")) ? "totals"
                       : text_starts_with(value, TEXT("xdebug 3")) ? "summary"
                                                                   : NULL;
    return builder_metadata(builder, key, value);
  }
  bool is_pid = text_equals(key, TEXT("pid")), is_command = text_equals(key, TEXT("cmd"));
  if (!is_pid && !is_command && !text_equals(key, TEXT("thread"))) return true;
  reader->origin = reader->function = NONE;
  if (!is_command)
    return text_to_integer(value, is_pid ? &reader->pid : &reader->tid) || malformed(reader);
  if (!value.size) return true;
  builder_metadata(builder, TEXT("command"), value);
  reader->command = builder_string(builder, text_file_name(take_word(&value)));
  return task_ok(reader->task);
}

// ---- The file.

static bool read_line(Reader *reader, Text line, int64_t number) {
  char first = line.data[0];
  if (reader->event_count && (char_is_digit(first) || first == '+' || first == '-' || first == '*'))
    return read_costs(reader, line);
  if (reader->is_in_call) return task_fail(reader->task, "a call is not followed by its costs");
  bool is_known = true;
  if (!read_place(reader, line, &is_known) || is_known) return task_ok(reader->task);
  Text value = line, key = text_split(&value, ':');
  if (key.size < line.size && is_header_key(key))
    return read_header(reader, key, text_trim(value), number);
  // A command may have line ends in it.
  if (is_run_separator(line) || (reader->command && !reader->event_count)) return true;
  // Costs after a name that was lost would go to another function.
  return task_fail(reader->task, "not a line of this format: '%.*s'", TEXT_SHOWN(line));
}

static bool read_lines(Reader *reader, Input *input) {
  for (Text line; input_line(input, &line);) {
    line = skip_spaces(line);
    if (!line.size || line.data[0] == '#') continue;
    if (!read_line(reader, line, input->line))
      return task_locate(reader->task, "line %" PRId64, input->line);
  }
  if (!task_ok(reader->task)) return false;
  if (!reader->event_count) return task_fail(reader->task, "there is no 'events:' line");
  return !(reader->is_in_call || (reader->last_key && reader->is_part_open)) ||
         builder_skipped(reader->builder, input->line, "the file is cut off");
}

static bool callgrind_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Reader reader = {.task = builder->task,
                   .builder = builder,
                   .position_count = 1,
                   .pid = NO_NUMBER,
                   .tid = NO_NUMBER,
                   .origin = NONE,
                   .function = NONE};
  reader.index = (GraphIndex){.builder = builder, .graph = &reader.graph};
  bool ok = read_lines(&reader, input) && index_outer_functions(&reader.index);
  index_free(&reader.index);
  for (size_t i = 0; i < NAME_KINDS; i++) {
    int_map_free(&reader.names[i]);
    memory_free(reader.cached_names[i].items);
  }
  ok = ok && graph_estimate_stacks(builder, &reader.graph);
  graph_free(&reader.graph);
  pool_free(&reader.event_names);
  return ok;
}

const Format CALLGRIND_FORMAT = {"callgrind", callgrind_probe, callgrind_read};
