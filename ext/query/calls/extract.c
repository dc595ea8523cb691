#include "query/calls/extract.h"

#include "base/bounds.h"
#include "model/transform.h"
#include "query/calls/shaped_tree.h"
#include "view/filter.h"

static bool changes_frames(const Query *query) {
  const Shape *shape = &query->shape;
  return shape->renames.count || shape->granularity != BY_FUNCTION || shape->recursion ||
         shape->group_by.count || !filters_are_empty(&query->filters);
}

bool query_takes_all(const Query *query) {
  return selection_takes_all(&query->selection) && !changes_frames(query);
}

typedef struct {
  Task *task;
  const Profile *from;
  const Query *query;
  Extraction extraction;
  Builder builder;
  Copier copier;
  VECTOR(Selected) series;

  // If frames become functions:
  ShapedTree shaped;
  Filtered filtered;
  uint32_t *frame_of_function, *callsite_of_node;
  Indices uncopied;
  Buffer name;
} Extractor;

static uint32_t copy_function(Extractor *extractor, uint32_t index) {
  if (extractor->frame_of_function[index] != NONE) return extractor->frame_of_function[index];
  Builder *builder = &extractor->builder;
  const Function *function = &extractor->shaped.functions->items[index];
  extractor->name.size = 0;
  append_function_label(&extractor->name, function,
                        extractor->extraction == EXTRACT_NAMES ? extractor->query->shape.granularity
                                                               : BY_FUNCTION);
  StringId name = builder_string(builder, buffer_text(&extractor->name));
  Symbol symbol = {name, builder_string(builder, function->source_file), function->line};
  uint32_t mapping =
      builder_mapping(builder, (Mapping){.name = builder_string(builder, function->map_name)});
  extractor->frame_of_function[index] =
      builder_frame(builder, name, mapping, function->address, &symbol,
                    symbol.source_file || symbol.line != NO_NUMBER);
  return extractor->frame_of_function[index];
}

// `node` is a kept one.
static uint32_t copy_node(Extractor *extractor, uint32_t node) {
  const Trie *nodes = extractor->shaped.nodes;
  Indices *uncopied = &extractor->uncopied;
  uncopied->count = 0;
  while (node != NONE && extractor->callsite_of_node[node] == NONE) {
    if (!VECTOR_PUSH(extractor->task, uncopied, node)) return NONE;
    node = nodes->parent[node] == NONE ? NONE : extractor->filtered.kept[nodes->parent[node]];
  }
  uint32_t callsite = node == NONE ? NONE : extractor->callsite_of_node[node];
  while (uncopied->count) {
    node = uncopied->items[--uncopied->count];
    callsite =
        builder_callsite(&extractor->builder, callsite, copy_function(extractor, nodes->key[node]));
    extractor->callsite_of_node[node] = callsite;
  }
  return callsite;
}

// Filters need the whole tree, and group_by grows it sample by sample.
static bool shape_and_filter(Extractor *extractor, IndexedProfile *indexed) {
  Task *task = extractor->task;
  ShapedTree *shaped = &extractor->shaped;
  if (!shaped_tree_start(task, indexed, &extractor->query->shape, shaped)) return false;
  for (size_t i = 0; shaped->group_of_origin && i < extractor->series.count; i++) {
    const Selected *selected = &extractor->series.items[i];
    const Series *series = &extractor->from->series.items[selected->series];
    for (size_t row = selected->begin; row < selected->end && task_tick(task, 1); row++)
      if (selected_takes(selected, series->origin[row]))
        shaped_tree_node(task, shaped, series->origin[row], series->callsite[row]);
  }
  Forest forest = shaped_tree_forest(shaped);
  extractor->frame_of_function = memory_nones(task, forest.frame_count);
  extractor->callsite_of_node = memory_nones(task, forest.count);
  return task_ok(task) &&
         filter_forest(task, &forest, &extractor->query->filters, &extractor->filtered);
}

// NONE for a sample that the filters drop.
static uint32_t copy_stack(Extractor *extractor, uint32_t origin, uint32_t callsite) {
  if (!extractor->shaped.tree) return copier_callsite(&extractor->copier, callsite);
  uint32_t node = shaped_tree_node(extractor->task, &extractor->shaped, origin, callsite);
  if (node == NONE || !extractor->filtered.counts[node]) return NONE;
  return copy_node(extractor, extractor->filtered.kept[node]);
}

// `only` is the one metric to copy, or NONE.
static bool copy_series(Extractor *extractor, const Selected *selected, uint32_t only) {
  Builder *builder = &extractor->builder;
  const Profile *from = extractor->from;
  const Series *series = &from->series.items[selected->series];
  uint32_t first = only == NONE ? series->first_metric : only;
  uint32_t count = only == NONE ? series->metric_count : 1;
  uint32_t copy = builder_series(builder, (series->is_timed ? SERIES_TIMED : SERIES_UNTIMED) |
                                              (series->is_heap ? SERIES_HEAP : 0));
  const Metric *metrics = &from->metrics.items[first];
  for (uint32_t i = 0; i < count; i++) {
    uint32_t metric = builder_metric(builder, profile_text(from, metrics[i].name),
                                     profile_text(from, metrics[i].unit));
    if (metric == NONE) return false;
    builder->profile->metrics.items[metric].decimals = metrics[i].decimals;
    if (first + i == from->default_metric) builder->profile->default_metric = metric;
  }
  int64_t values[LIMIT_METRICS];
  for (size_t row = selected->begin; row < selected->end && task_tick(builder->task, 1); row++) {
    uint32_t origin = series->origin[row];
    if (!selected_takes(selected, origin)) continue;
    uint32_t callsite = copy_stack(extractor, origin, series->callsite[row]);
    if (callsite == NONE) continue;
    for (uint32_t i = 0; i < count; i++) values[i] = metric_value(&metrics[i], row);
    origin = extractor->extraction == EXTRACT_NAMES ? 0 : copier_origin(&extractor->copier, origin);
    builder_sample(builder, copy, series->is_timed ? series->ts[row] : 0, callsite, origin, values);
  }
  return task_ok(builder->task);
}

static bool extract(Extractor *extractor, IndexedProfile *indexed) {
  Task *task = extractor->task;
  const Profile *from = extractor->from;
  const Selection *selection = &extractor->query->selection;
  bool keeps_metrics = extractor->extraction == EXTRACT_METRICS;
  uint32_t only =
      keeps_metrics && !selection->metric ? NONE : select_metric(task, from, selection->metric);
  for (uint32_t i = 0; i < from->series.count && task_ok(task); i++)
    if ((only == NONE || from->metrics.items[only].series == i) &&
        VECTOR_PUSH(task, &extractor->series, (Selected){0})) {
      Selected *selected = &extractor->series.items[extractor->series.count - 1];
      if (only == NONE)
        select_samples(task, from, i, selection, selected);
      else
        select_metric_samples(task, from, only, selection, selected);
    }
  if (task_ok(task) && (!keeps_metrics || changes_frames(extractor->query)))
    shape_and_filter(extractor, indexed);
  for (size_t i = 0; i < extractor->series.count && task_ok(task); i++)
    copy_series(extractor, &extractor->series.items[i], only);
  extractor->builder.profile->format = copier_string(&extractor->copier, from->format);
  return copier_notes(&extractor->copier);
}

Profile *profile_extract(Task *task, IndexedProfile *indexed, const Query *query,
                         Extraction extraction) {
  Extractor extractor = {.task = task,
                         .from = indexed->profile,
                         .query = query,
                         .extraction = extraction,
                         .name = {.task = task}};
  Summary everything = {.window = WHOLE_WINDOW};
  Profile *profile = NULL;
  if (builder_start(&extractor.builder, task) &&
      copier_start(&extractor.copier, &extractor.builder, indexed->profile)) {
    if (extraction != EXTRACT_SAMPLES) extractor.builder.summary = &everything;
    if (extract(&extractor, indexed)) profile = builder_finish(&extractor.builder);
  }
  for (size_t i = 0; i < extractor.series.count; i++) selected_free(&extractor.series.items[i]);
  memory_free(extractor.series.items);
  memory_free(extractor.frame_of_function);
  memory_free(extractor.callsite_of_node);
  memory_free(extractor.uncopied.items);
  buffer_free(&extractor.name);
  filtered_free(&extractor.filtered);
  shaped_tree_free(&extractor.shaped);
  copier_free(&extractor.copier);
  builder_free(&extractor.builder);
  return profile;
}
