// Finds or adds a graph's functions and sites, for files that name them again and again.
#pragma once

#include "formats/call_graph/graph.h"

// As in every result, a function is a name in an object, whatever its file.
typedef struct {
  uint32_t origin;
  StringId object, name;
} FunctionName;

typedef struct {
  FunctionName name;
  uint32_t function;
} NamedFunction;

// Start with the first two fields.
typedef struct {
  Builder *builder;
  CallGraph *graph;
  Pool functions;               // of FunctionName, by function + 1
  VECTOR(NamedFunction) latest; // by name: most have one function, which this finds without hashing
  Pool sites;                   // of Site, by site + 1
  uint32_t *recent;             // sites, by a cheap hash that may be wrong
} GraphIndex;

// `file` counts only for a function that is new.
uint32_t index_function(GraphIndex *index, FunctionName name, StringId file);
uint32_t index_site(GraphIndex *index, Site site);
// valgrind gives the name `f'2` to calls of `f` inside another. This makes `f` its outer function.
bool index_outer_functions(GraphIndex *index);
void index_free(GraphIndex *index);
