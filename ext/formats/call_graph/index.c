#include "formats/call_graph/index.h"

uint32_t index_function(GraphIndex *index, FunctionName name, StringId file) {
  Task *task = index->builder->task;
  if (!task_ok(task) || !VECTOR_RESERVE(task, &index->latest, (size_t)name.name + 1)) return NONE;
  while (index->latest.count <= name.name)
    index->latest.items[index->latest.count++] = (NamedFunction){.function = NONE};
  NamedFunction *latest = &index->latest.items[name.name];
  if (latest->function != NONE && latest->name.origin == name.origin &&
      latest->name.object == name.object)
    return latest->function;
  StringId id = pool_intern(task, &index->functions, BYTES_OF(name));
  if (id > index->graph->functions.count) {
    GraphFunction added = {.symbol = {.name = name.name, .source_file = file, .line = NO_NUMBER},
                           .mapping =
                               builder_mapping(index->builder, (Mapping){.name = name.object}),
                           .origin = name.origin,
                           .outer = NONE};
    (void)VECTOR_PUSH(task, &index->graph->functions, added);
  }
  if (!task_ok(task)) return NONE;
  *latest = (NamedFunction){name, id - 1};
  return id - 1;
}

enum { RECENT_BITS = 16 };

uint32_t index_site(GraphIndex *index, Site site) {
  Task *task = index->builder->task;
  if (!index->recent) index->recent = memory_nones(task, (size_t)1 << RECENT_BITS);
  if (!task_ok(task)) return NONE;
  uint32_t hash = site.function * 0x9e3779b1U + site.callee * 0x85ebca6bU + site.line * 0xc2b2ae35U;
  uint32_t *recent = &index->recent[hash >> (32 - RECENT_BITS)];
  if (*recent != NONE) {
    const Site *known = &index->graph->sites.items[*recent];
    if (known->function == site.function && known->callee == site.callee &&
        known->line == site.line && known->source_file == site.source_file)
      return *recent;
  }
  StringId id = pool_intern(task, &index->sites, BYTES_OF(site));
  if (!id || (id > index->graph->sites.count && !VECTOR_PUSH(task, &index->graph->sites, site)))
    return NONE;
  return *recent = id - 1;
}

bool index_outer_functions(GraphIndex *index) {
  Task *task = index->builder->task;
  const Profile *profile = index->builder->profile;
  for (size_t i = 0; i < index->graph->functions.count && task_tick(task, 1); i++) {
    GraphFunction *function = &index->graph->functions.items[i];
    Text name = profile_text(profile, function->symbol.name);
    if (!text_ends_with(name, TEXT("'2"))) continue;
    FunctionName outer = {function->origin, profile->mappings.items[function->mapping].name,
                          pool_find(&profile->strings, text_head(name, name.size - 2))};
    StringId id = pool_find(&index->functions, BYTES_OF(outer));
    if (id) function->outer = id - 1;
  }
  return task_ok(task);
}

void index_free(GraphIndex *index) {
  pool_free(&index->functions);
  VECTOR_FREE(&index->latest);
  pool_free(&index->sites);
  memory_free(index->recent);
}
