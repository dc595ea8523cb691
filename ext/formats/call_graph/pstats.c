// The reader of what Python's cProfile and profile save, and pstats loads: a marshalled dictionary
//
//   {(file, line, name): (primitive calls, calls, tottime, cumtime, {caller: what it accounts
//   for})}
//
// A caller has (calls, primitive calls, tottime, cumtime) from cProfile, and only calls from
// profile.
#include <math.h>

#include "base/bounds.h"
#include "formats/call_graph/estimate.h"
#include "formats/call_graph/marshal.h"
#include "formats/readers.h"
#include "io/fields.h"

enum { TIME, CALLS };
// Times are floating-point seconds, which adding up profiles rounds again.
enum { ROUNDING_NS = 1000 };

typedef struct {
  Task *task;
  Builder *builder;
  Unmarshalled data;
  CallGraph graph;
  StringId *strings; // by object, as many may refer to one long string
  Pool keys;         // by function + 1
  size_t most_sites;
} Reader;

static char take_letter(Fields *fields) {
  return (char)(fields_number(fields, 1) & ~(uint64_t)MARSHAL_FLAG_REF);
}

// A dictionary whose first key is a tuple of three that starts with a string and a number.
static Probe pstats_probe(Text start, bool is_all) {
  (void)is_all;
  Fields fields = {start, false};
  if (take_letter(&fields) != '{') return PROBE_NO;
  char tuple = take_letter(&fields);
  if ((tuple != ')' && tuple != '(') || fields_number(&fields, tuple == ')' ? 1 : 4) != 3)
    return PROBE_NO;
  char string = take_letter(&fields);
  if (!string || !strchr("stuaAzZ", string)) return PROBE_NO;
  fields_bytes(&fields, fields_number(&fields, string == 'z' || string == 'Z' ? 1 : 4));
  return take_letter(&fields) == 'i' ? PROBE_YES : PROBE_NO;
}

static bool unexpected(Reader *reader, const PythonObject *object, const char *expected) {
  return task_fail(reader->task, "offset %zu: expected %s", object->offset, expected);
}

static bool is_tuple(const PythonObject *object, uint32_t count) {
  return object->type == PYTHON_TUPLE && object->count == count;
}

static bool read_scaled(Reader *reader, const PythonObject *object, int64_t scale, int64_t *value) {
  if (object->type == PYTHON_INTEGER) {
    *value = object->integer;
    return task_multiply(reader->task, value, scale);
  }
  if (object->type != PYTHON_REAL || !(fabs(object->real * (double)scale) < 0x1p62))
    return unexpected(reader, object, "a number in range");
  *value = llround(object->real * (double)scale);
  return true;
}

static bool read_count(Reader *reader, const PythonObject *object, int64_t *count) {
  return read_scaled(reader, object, 1, count);
}

static bool read_seconds(Reader *reader, const PythonObject *object, int64_t *ns) {
  return read_scaled(reader, object, 1000000000, ns);
}

static StringId string_of(Reader *reader, const PythonObject *object) {
  StringId *id = &reader->strings[object - reader->data.objects.items];
  if (!*id) *id = builder_string(reader->builder, object->string);
  return *id;
}

static bool is_function_key(const Unmarshalled *data, const PythonObject *key) {
  return is_tuple(key, 3) && python_item(data, key, 0)->type == PYTHON_STRING &&
         python_item(data, key, 1)->type == PYTHON_INTEGER &&
         python_item(data, key, 2)->type == PYTHON_STRING;
}

// As for JavaScript, the file stands for the library, which keeps each `<module>` apart.
static uint32_t find_function(Reader *reader, const PythonObject *key) {
  if (!is_function_key(&reader->data, key)) {
    unexpected(reader, key, "a function's file, line and name");
    return NONE;
  }
  const PythonObject *file = python_item(&reader->data, key, 0);
  Symbol symbol = {.name = string_of(reader, python_item(&reader->data, key, 2)),
                   .line = python_item(&reader->data, key, 1)->integer};
  if (file->string.size && !text_equals(file->string, TEXT("~"))) // a built-in has `~`
    symbol.source_file = string_of(reader, file);
  StringId id = pool_intern(reader->task, &reader->keys, BYTES_OF(symbol));
  if (id > reader->graph.functions.count) {
    if (symbol.line <= 0 || symbol.line > INT32_MAX)
      symbol.line = NO_NUMBER;
    else
      symbol.start_line = (uint32_t)symbol.line;
    uint32_t mapping = builder_mapping(reader->builder, (Mapping){.name = symbol.source_file});
    (void)(VECTOR_PUSH(reader->task, &reader->graph.functions,
                       (GraphFunction){symbol, mapping, 0, NONE}) &&
           VECTOR_PUSH(reader->task, &reader->graph.metrics.items[TIME].cumulative, 0));
  }
  return task_tick(reader->task, 1) ? id - 1 : NONE;
}

static bool add_site(Reader *reader, uint32_t function, uint32_t callee, int64_t ns,
                     int64_t calls) {
  Task *task = reader->task;
  CallGraph *graph = &reader->graph;
  uint32_t site = (uint32_t)graph->sites.count;
  if (site > reader->most_sites)
    return task_fail(task, "the functions share their callers by reference, as no profiler's do");
  Symbol symbol = function == NONE ? (Symbol){0} : graph->functions.items[function].symbol;
  return VECTOR_PUSH(task, &graph->sites,
                     (Site){function, callee, symbol.source_file, symbol.start_line}) &&
         graph_add_cost(task, &graph->metrics.items[TIME], site, ns) &&
         graph_add_cost(task, &graph->metrics.items[CALLS], site, calls);
}

// Takes the callers' calls off *calls.
static bool read_callers(Reader *reader, uint32_t callee, const PythonObject *callers,
                         int64_t *calls) {
  const Unmarshalled *data = &reader->data;
  if (callers->type != PYTHON_DICT) return unexpected(reader, callers, "a dictionary of callers");
  for (uint32_t i = 0; i < callers->count; i += 2) {
    uint32_t caller = find_function(reader, python_item(data, callers, i));
    const PythonObject *value = python_item(data, callers, i + 1);
    bool has_times = is_tuple(value, 4);
    int64_t count = 0, ns = 0;
    if (caller == NONE ||
        !read_count(reader, has_times ? python_item(data, value, 0) : value, &count) ||
        (has_times && !read_seconds(reader, python_item(data, value, 3), &ns)) ||
        !add_site(reader, caller, callee, has_times ? ns : count, count))
      return false;
    if (!has_times) reader->graph.metrics.items[TIME].calls_are_ratios = true;
    if (count > 0 && *calls > 0) *calls -= count;
  }
  return true;
}

static bool read_function(Reader *reader, const PythonObject *key, const PythonObject *value) {
  const Unmarshalled *data = &reader->data;
  GraphMetric *time = &reader->graph.metrics.items[TIME];
  uint32_t function = find_function(reader, key);
  if (function == NONE) return false;
  if (!is_tuple(value, 5))
    return unexpected(reader, value, "a function's counts, times and callers");
  int64_t calls = 0, own = 0, cumulative = 0;
  return read_count(reader, python_item(data, value, 1), &calls) &&
         read_seconds(reader, python_item(data, value, 2), &own) &&
         read_seconds(reader, python_item(data, value, 3), &cumulative) &&
         task_add(reader->task, &time->cumulative.items[function], cumulative) &&
         add_site(reader, function, NONE, own, calls) &&
         read_callers(reader, function, python_item(data, value, 4), &calls) &&
         (calls <= 0 ||
          add_site(reader, NONE, function, time->calls_are_ratios ? calls : 0, calls));
}

static bool read_functions(Reader *reader) {
  Task *task = reader->task;
  const Unmarshalled *data = &reader->data;
  const PythonObject *all = data->objects.items;
  if (all->type != PYTHON_DICT) return unexpected(reader, all, "a dictionary of functions");
  GraphMetric time = {.name = TEXT("time"), .unit = TEXT("nanoseconds"), .rounding = ROUNDING_NS};
  GraphMetric calls = {.name = TEXT("calls"), .unit = TEXT("count"), .calls_are_ratios = true};
  reader->strings = NEW(task, StringId, data->objects.count);
  reader->most_sites = data->items.count;
  if (!reader->strings || !VECTOR_PUSH(task, &reader->graph.metrics, time) ||
      !VECTOR_PUSH(task, &reader->graph.metrics, calls))
    return false;
  for (uint32_t i = 0; i < all->count; i += 2)
    if (!read_function(reader, python_item(data, all, i), python_item(data, all, i + 1)))
      return false;
  return true;
}

static bool pstats_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Task *task = builder->task;
  Reader reader = {.task = task, .builder = builder};
  // Any object may refer to any earlier one, so all are kept.
  Text bytes = input_peek(input, LIMIT_MESSAGE_BYTES + 1);
  if (bytes.size > LIMIT_MESSAGE_BYTES)
    task_fail(task, "the file is larger than the limit of %zu MiB", LIMIT_MESSAGE_BYTES >> 20);
  bool ok = task_ok(task) && unmarshal(task, bytes, &reader.data) && read_functions(&reader);
  unmarshalled_free(&reader.data);
  memory_free(reader.strings);
  pool_free(&reader.keys);
  ok = ok && graph_estimate_stacks(builder, &reader.graph);
  graph_free(&reader.graph);
  return ok;
}

const Format PSTATS_FORMAT = {"pstats", pstats_probe, pstats_read};
