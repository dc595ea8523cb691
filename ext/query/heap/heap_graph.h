// A Java heap dump as a profile: each object's stack is its shortest path from a root.
#pragma once

#include "model/builder.h"

// Names are strings of the builder.
typedef struct {
  StringId name, deobfuscated_name;
} HeapClass;

typedef struct {
  int64_t id, self_size, native_size;
  uint32_t class_index;
  StringId root_type; // NO_STRING unless it is a root
} HeapObject;

// Between indices of objects.
typedef struct {
  uint32_t owner, owned;
} HeapReference;

typedef struct {
  VECTOR(HeapClass) classes;
  VECTOR(HeapObject) objects;
  VECTOR(HeapReference) references; // those that keep an object alive
} HeapGraph;

// Adds a heap series with the metrics `size` and `count`, its samples at `ts`.
bool heap_graph_search(Builder *builder, const HeapGraph *graph, int64_t ts);
void heap_graph_free(HeapGraph *graph);
