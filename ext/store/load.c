#include "store/load.h"

#include "base/parallel.h"
#include "sqlite/cache.h"
#include "store/loader.h"

enum { PART_STACKS = 1, PART_CPU_SAMPLES = 2, PART_ALLOCATIONS = 4 };
enum { THREAD_WORTHY_CALLSITES = 10000 };

typedef struct Request Request;
struct Request {
  bool (*load)(Loader *loader, const Request *request, unsigned parts);
  const char *schema, *name;
  const DumpChoice *dump;
};

// Loading samples adds no string and no stack, so the tree can be merged meanwhile.
static void load_or_merge(Task *task, void *shared, unsigned part) {
  Loader *loader = shared;
  if (part)
    indexed_stored_names(task, &loader->stored->indexed);
  else
    load_samples(loader, TABLE_PERF_SAMPLE, NULL, (int[]){-1});
}

static bool load_cpu_series(Loader *loader) {
  loader->stored->cpu_series = builder_series(loader->builder, SERIES_TIMED);
  builder_metric(loader->builder, TEXT("samples"), TEXT("count"));
  Task *task = &loader->call->task;
  bool merges =
      !loader->wants_details &&
      parallel_parts(task, loader->builder->profile->callsites.count, THREAD_WORTHY_CALLSITES) > 1;
  return load_threads(loader) && parallel_run(task, merges ? 2 : 1, load_or_merge, loader);
}

static bool load_heap_series(Loader *loader) {
  loader->stored->heap_series = builder_heap_series(loader->builder, SERIES_TIMED);
  return load_allocations(loader, NULL);
}

// Fails if SQLite's usual lookup leads to a store of a newer format.
static bool check_format(Call *call) {
  const char *schema = catalog_lookup(call, table_name(TABLE_CALLSITE));
  if (schema) catalog_is_store(call, schema);
  return task_ok(&call->task);
}

static bool load_by_lookup(Loader *loader, const Request *request, unsigned parts) {
  (void)request;
  return check_format(loader->call) && (!(parts & PART_STACKS) || load_stacks(loader)) &&
         (!(parts & PART_CPU_SAMPLES) || load_cpu_series(loader)) &&
         (!(parts & PART_ALLOCATIONS) || load_heap_series(loader));
}

static bool load_dump(Loader *loader, const Request *request, unsigned parts) {
  (void)parts;
  return load_heap_graph(loader, request->dump);
}

static bool has_stacks(Loader *loader, RangedTable table) {
  return loader_has_table(loader, table_name(table)) &&
         call_integer(loader->call, 0, "SELECT 1 FROM \"%w\".%s AS t WHERE t.callsite_id NOT NULL",
                      loader->schema, table_name(table));
}

// A kind of sample that the tables have no rows of gets no metrics, so that the default has data.
static bool load_all_rows(Loader *loader) {
  bool has_heap = has_stacks(loader, TABLE_ALLOCATION);
  loader->builder->profile->format = builder_string(loader->builder, TEXT("perfetto"));
  return load_stacks(loader) && load_processes(loader) &&
         ((has_heap && !has_stacks(loader, TABLE_PERF_SAMPLE)) || load_cpu_series(loader)) &&
         (!has_heap || load_heap_series(loader));
}

static bool load_located(Loader *loader, const Request *request, unsigned parts) {
  Call *call = loader->call;
  Location location;
  char *only = NULL;
  if (catalog_locate(call, request->schema, &location)) {
    loader->schema = location.schema;
    loader->wants_details = true;
    if (parts != PART_STACKS && !request->name) only = catalog_only_profile(call, &location);
    if (request->name && !catalog_has_profile(call, &location, request->name))
      catalog_unknown_profile(call, &location, request->name);
    else if (!location.has_tables)
      task_fail(&call->task, "there is no profile here: store one with flamegraph_import('FILE'), "
                             "or pass flamegraph_read('FILE')");
    else if (request->name || only)
      load_import(loader, only ? only : request->name);
    else if (parts == PART_STACKS)
      load_stacks(loader);
    else if (task_ok(&call->task))
      load_all_rows(loader);
  }
  sqlite3_free(only);
  sqlite3_free(location.schema);
  return task_ok(&call->task);
}

static bool load(Call *call, void *content, unsigned parts, const void *argument) {
  StoredProfile *stored = content;
  const Request *request = argument;
  if (!stored->builder.profile && !builder_start(&stored->builder, &call->task)) return false;
  stored->builder.task = &call->task;
  stored->indexed.profile = stored->builder.profile;
  Loader loader = {.call = call, .stored = stored, .builder = &stored->builder};
  request->load(&loader, request, parts);
  stored->builder.task = NULL;
  int_map_free(&loader.label_sets);
  return task_ok(&call->task);
}

static void clear(void *content) {
  StoredProfile *stored = content;
  stored->builder.profile = NULL;
  builder_free(&stored->builder);
  indexed_free(&stored->indexed);
  id_index_free(&stored->callsites);
  int_map_free(&stored->process_of_upid);
  int_map_free(&stored->thread_of_utid);
}

static const CacheKind STORED_PROFILE = {sizeof(StoredProfile), load, clear};

// Frees the key.
static StoredProfile *get(Call *call, char *key, unsigned parts, Request request) {
  StoredProfile *stored = key ? cache_get(call, &STORED_PROFILE, key, parts, &request) : NULL;
  sqlite3_free(key);
  return stored;
}

StoredProfile *stored_profile(Call *call, const char *schema, const char *name) {
  return get(call, call_format(call, "profile %Q %Q", schema, name),
             PART_STACKS | PART_CPU_SAMPLES | PART_ALLOCATIONS,
             (Request){.load = load_located, .schema = schema, .name = name});
}

StoredProfile *stored_stacks(Call *call, const char *schema) {
  return get(call, call_format(call, "stacks %Q", schema), PART_STACKS,
             (Request){.load = load_located, .schema = schema});
}

StoredProfile *stored_cpu_samples(Call *call) {
  return cache_get(call, &STORED_PROFILE, "tables", PART_STACKS | PART_CPU_SAMPLES,
                   &(Request){.load = load_by_lookup});
}

StoredProfile *stored_allocations(Call *call) {
  return cache_get(call, &STORED_PROFILE, "tables", PART_STACKS | PART_ALLOCATIONS,
                   &(Request){.load = load_by_lookup});
}

StoredProfile *stored_heap_graph(Call *call, const DumpChoice *choice) {
  Buffer upids = {.task = &call->task};
  for (size_t i = 0; choice->upids && i < choice->upids->count; i++) {
    buffer_append_char(&upids, ' ');
    buffer_append_integer(&upids, choice->upids->items[i]);
  }
  char *key = call_format(call, "dump %lld %lld %d%s", choice->earliest, choice->latest,
                          !choice->upids, buffer_string(&upids));
  buffer_free(&upids);
  return get(call, key, PART_STACKS, (Request){.load = load_dump, .dump = choice});
}

void stored_release(StoredProfile *stored) { cache_release(stored); }

uint32_t stored_callsite(Task *task, const StoredProfile *stored, int64_t id) {
  uint32_t callsite = id_index_row(&stored->callsites, id);
  if (callsite == NONE) row_dangles(task, "callsite", id, table_name(TABLE_CALLSITE));
  return callsite;
}
