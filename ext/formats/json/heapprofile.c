// V8's sampling heap profile: a tree whose nodes have the bytes that they still hold. Its list of
// samples counts neither objects nor the same bytes, and is passed over.
#include "formats/json/detect.h"
#include "formats/json/v8_nodes.h"
#include "formats/readers.h"
#include "model/metrics.h"

typedef struct {
  V8Nodes tree;
  uint32_t series;
  bool saw_tree;
} HeapReader;

static void read_member(void *context, Json *json) {
  HeapReader *reader = context;
  if (JSON_AT(json, "head")) v8_nodes_read(&reader->tree, json);
}

static void finish_profile(void *context, uint64_t offset) {
  HeapReader *reader = context;
  V8Nodes *tree = &reader->tree;
  Builder *builder = tree->builder;
  if (tree->links.count) fail_at_offset(builder->task, offset, "a node's children are not objects");
  v8_nodes_resolve(tree, (V8NodeSpan){.nodes = {0, tree->nodes.count}});
  for (size_t i = 0; i < tree->nodes.count && task_tick(builder->task, 1); i++) {
    const V8Node *node = &tree->nodes.items[i];
    if (node->weight) builder_sample(builder, reader->series, 0, node->callsite, 0, &node->weight);
  }
  reader->saw_tree = reader->saw_tree || tree->nodes.count;
  tree->nodes.count = 0;
}

static bool read_heapprofile(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  HeapReader reader = {.tree = {.builder = builder},
                       .series = builder_series(builder, SERIES_HEAP)};
  builder_metric(builder, text_of(heap_role_name(HEAP_SIZE)), text_of(heap_role_unit(HEAP_SIZE)));
  Json json;
  if (json_open(&json, input))
    v8_visit_profiles(&json, (V8Visitor){read_member, finish_profile}, &reader);
  if (!reader.saw_tree) fail_at_offset(builder->task, input->offset, "there is no \"head\" node");
  name_functions_by_column(builder);
  json_close(&json);
  v8_nodes_free(&reader.tree);
  return task_ok(builder->task);
}

const Format HEAPPROFILE_FORMAT = {"heapprofile", probe_heapprofile, read_heapprofile};
