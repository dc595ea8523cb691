// The Firefox Profiler's files, which samply, vernier and Python's sampler write too.
#include "formats/firefox/stacks.h"
#include "formats/json/detect.h"
#include "formats/readers.h"
#include "symbols/symbolize.h"

static const struct {
  const char *name, *unit;
} METRICS[WEIGHT_KINDS] = {
    [WEIGHT_SAMPLES] = {"samples", "count"},
    [WEIGHT_TIME] = {"time", "nanoseconds"},
    [WEIGHT_BYTES] = {"bytes", "bytes"},
    [WEIGHT_SCRIPT_ALLOCATIONS] = {"alloc_size", "bytes"},
    [WEIGHT_OBJECTS] = {"alloc_count", "count"},
    [WEIGHT_NATIVE_ALLOCATIONS] = {"malloc_size", "bytes"},
};

// What the tables of one kind have between them.
typedef struct {
  bool has_rows, lacks_times, has_cpu, has_fractions;
  size_t row_count;
  uint32_t series, metric;
} Plan;

typedef struct {
  Builder *builder;
  Document document;
  Libraries libraries;
  FunctionNames names;
  Plan plans[WEIGHT_KINDS];
  IntMap origins; // by thread and category
} FirefoxReader;

static const FirefoxColumn *times_of(const EventTable *table) {
  return &table->columns[table->columns[EVENT_TIME].cells.count ? EVENT_TIME : EVENT_TIME_DELTA];
}

// ---- Metrics.

static void survey(FirefoxReader *reader, const FirefoxPart *part, const EventTable *table) {
  Task *task = reader->builder->task;
  size_t count = table->columns[EVENT_STACK].cells.count;
  for (const FirefoxColumn *column = table->columns; column < table->columns + EVENT_COLUMNS;
       column++)
    if (column->cells.count && column->cells.count != count)
      fail_at_offset(task, column->offset, "a column has %zu rows for %zu stacks",
                     column->cells.count, count);
  if (!count || !task_tick(task, count)) return;
  Plan *plan = &reader->plans[table->kind];
  plan->has_rows = true;
  plan->lacks_times |= part->times_are_bytes || !times_of(table)->cells.count;
  plan->row_count += count;
  Numbers weights = table->columns[EVENT_WEIGHT].cells, cpu = table->columns[EVENT_CPU].cells;
  for (size_t row = 0; table->kind != WEIGHT_TIME && row < weights.count; row++)
    plan->has_fractions |= weights.items[row] != NO_NUMBER && weights.items[row] % ONE_MILLION;
  if (table->kind != WEIGHT_SAMPLES || !part->cpu_divisor) return;
  for (size_t row = 0; row < cpu.count && !plan->has_cpu; row++) plan->has_cpu = cpu.items[row] > 0;
}

static bool add_metrics(FirefoxReader *reader) {
  Builder *builder = reader->builder;
  const Document *document = &reader->document;
  for (size_t i = 0; i < document->threads.count; i++) {
    const ListedThread *thread = &document->threads.items[i];
    for (size_t table = 0; table < THREAD_TABLES; table++)
      survey(reader, &document->parts.items[thread->part], &thread->events[table]);
  }
  reader->plans[WEIGHT_SAMPLES].has_rows |= !document->threads.count;
  for (WeightKind kind = WEIGHT_SAMPLES; kind < WEIGHT_KINDS; kind++) {
    Plan *plan = &reader->plans[kind];
    if (!plan->has_rows) continue;
    plan->series = builder_series(builder, plan->lacks_times ? SERIES_UNTIMED : SERIES_TIMED);
    plan->metric =
        builder_metric(builder, text_of(METRICS[kind].name), text_of(METRICS[kind].unit));
    if (plan->has_cpu) builder_metric(builder, TEXT("cpu_time"), TEXT("nanoseconds"));
    builder_expect_samples(builder, plan->series, plan->row_count);
  }
  return task_ok(builder->task);
}

// ---- Threads.

// samply writes "12.1" for the second process or thread that has the number 12.
static int64_t id_number(const Profile *profile, StringId id) {
  Text text = profile_text(profile, id);
  int64_t number = 0;
  return text.size && text_to_integer(text_split(&text, '.'), &number) ? number : NO_NUMBER;
}

static uint32_t add_thread(FirefoxReader *reader, const ListedThread *thread) {
  Builder *builder = reader->builder;
  int64_t pid = id_number(builder->profile, thread->pid);
  StringId name = thread->process_name;
  if (!name) name = int_map_get(&reader->document.process_names, thread->pid);
  if (name == NONE) name = pid == NO_NUMBER ? thread->pid : NO_STRING;
  return builder_thread(builder, builder_process(builder, pid, name),
                        id_number(builder->profile, thread->tid), thread->name);
}

static uint32_t origin_of(FirefoxReader *reader, uint32_t thread, StringId category) {
  Builder *builder = reader->builder;
  uint32_t origin = int_map_get(&reader->origins, int_map_pair(thread, category));
  if (origin != NONE) return origin;
  Label label = {category ? builder_string(builder, TEXT("category")) : NO_STRING, category};
  origin = builder_origin(builder, thread, NO_NUMBER,
                          builder_labels(builder, &label, category != NO_STRING));
  if (task_ok(builder->task))
    int_map_set(builder->task, &reader->origins, int_map_pair(thread, category), origin);
  return origin;
}

// ---- Rows.

// Each process counts from its own start. We count from that of the outermost.
static int64_t time_shift(const Document *document, const FirefoxPart *part) {
  if (part->start_time == NO_NUMBER || document->start_time == NO_NUMBER) return 0;
  int64_t shift = part->start_time;
  task_add(document->builder->task, &shift, -document->start_time);
  return shift;
}

static void advance_time(Task *task, const EventTable *table, size_t row, int64_t shift,
                         int64_t *ts) {
  const FirefoxColumn *times = times_of(table);
  int64_t cell = column_cell(times, row);
  if (times == &table->columns[EVENT_TIME]) *ts = shift;
  if (cell == NO_NUMBER || __builtin_add_overflow(*ts, cell, ts) || *ts == NO_NUMBER)
    fail_at_offset(task, times->offset, "row %zu has no time within range", row);
}

static int64_t weight_at(FirefoxReader *reader, const EventTable *table, size_t row) {
  const Plan *plan = &reader->plans[table->kind];
  int64_t weight = column_cell(&table->columns[EVENT_WEIGHT], row);
  if (weight == NO_NUMBER) weight = ONE_MILLION;
  if (table->kind == WEIGHT_TIME) return weight;
  if (!plan->has_fractions) return weight / ONE_MILLION;
  unsigned decimals = MILLIONTH_DIGITS;
  for (; decimals && weight % 10 == 0; decimals--) weight /= 10;
  builder_align_decimals(reader->builder, plan->metric, &weight, decimals);
  return weight;
}

static void add_rows(FirefoxReader *reader, FirefoxStacks *stacks, const FirefoxPart *part,
                     const EventTable *table, uint32_t thread) {
  Builder *builder = reader->builder;
  const Plan *plan = &reader->plans[table->kind];
  const FirefoxColumn *column = &table->columns[EVENT_STACK];
  int64_t shift = time_shift(&reader->document, part), ts = plan->lacks_times ? 0 : shift;
  uint32_t origin = NONE;
  StringId last_category = NO_STRING;
  for (size_t row = 0; row < column->cells.count && task_tick(builder->task, 1); row++) {
    if (!plan->lacks_times) advance_time(builder->task, table, row, shift, &ts);
    // Frees are sampled apart from allocations, so the two do not add up to what is in use.
    bool is_free = table->kind == WEIGHT_NATIVE_ALLOCATIONS &&
                   column_cell(&table->columns[EVENT_WEIGHT], row) < 0;
    if (column->cells.items[row] == NO_NUMBER || is_free) continue;
    int64_t cpu = part->cpu_divisor ? column_cell(&table->columns[EVENT_CPU], row) : 0;
    if (part->cpu_divisor > 1) cpu /= part->cpu_divisor;
    int64_t values[] = {weight_at(reader, table, row), cpu > 0 ? cpu : 0};
    StringId category = NO_STRING;
    uint32_t callsite = firefox_stacks_callsite(stacks, column, row, &category);
    if (origin == NONE || category != last_category) origin = origin_of(reader, thread, category);
    last_category = category;
    builder_sample(builder, plan->series, ts, callsite, origin, values);
  }
}

static FirefoxStacks stacks_of(FirefoxReader *reader, const ListedThread *thread) {
  const Document *document = &reader->document;
  const FirefoxPart *part = &document->parts.items[thread->part];
  bool shares = document->shared.columns[STACK_FRAME].cells.count > 0;
  return (FirefoxStacks){.document = document,
                         .libraries = &reader->libraries,
                         .names = &reader->names,
                         .tables = shares ? &document->shared : &thread->tables,
                         .listed = thread->libraries.count ? &thread->libraries : &part->libraries,
                         .part = part};
}

static bool note_functions(FirefoxReader *reader) {
  const Document *document = &reader->document;
  for (size_t i = 0; i < document->threads.count; i++) {
    FirefoxStacks stacks = stacks_of(reader, &document->threads.items[i]);
    if (!i || stacks.tables != &document->shared) firefox_stacks_note_functions(&stacks);
  }
  return task_ok(reader->builder->task);
}

static bool add_threads(FirefoxReader *reader) {
  const Document *document = &reader->document;
  Task *task = reader->builder->task;
  FirefoxStacks stacks = {0};
  for (size_t i = 0; i < document->threads.count && task_ok(task); i++) {
    const ListedThread *thread = &document->threads.items[i];
    if (stacks.tables != &document->shared) {
      firefox_stacks_close(&stacks);
      stacks = stacks_of(reader, thread);
      firefox_stacks_open(&stacks);
    }
    uint32_t row = add_thread(reader, thread);
    for (size_t table = 0; table < THREAD_TABLES; table++)
      add_rows(reader, &stacks, &document->parts.items[thread->part], &thread->events[table], row);
  }
  firefox_stacks_close(&stacks);
  return task_ok(task);
}

static bool read_firefox(Input *input, Builder *builder, const ReadOptions *options) {
  FirefoxReader reader = {
      .builder = builder,
      .document.builder = builder,
      .names = {.builder = builder, .text.task = builder->task},
      .libraries = {.builder = builder, .options = &options->symbols, .counts_from_image = true}};
  Preload preload = {0};
  bool has_samples = symbol_search_check(builder->task, &options->symbols) &&
                     firefox_document_read(&reader.document, input) && add_metrics(&reader) &&
                     note_functions(&reader) && add_threads(&reader);
  firefox_document_free(&reader.document);
  if (has_samples && reader.libraries.list.count) libraries_symbolize(&reader.libraries, &preload);
  preload_free(&preload);
  libraries_close_binaries(&reader.libraries);
  libraries_free(&reader.libraries);
  function_names_free(&reader.names);
  int_map_free(&reader.origins);
  return task_ok(builder->task);
}

const Format FIREFOX_FORMAT = {"firefox", probe_firefox, read_firefox};
