// An options document as a list of nodes, parsed by SQLite.
#pragma once

#include "base/pool.h"
#include "sqlite/cell.h"

typedef enum { JSON_NULL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } OptionType;

// true and false are the numbers 1 and 0, as SQLite's json_object() has no other way to say them.
typedef struct OptionNode OptionNode;
struct OptionNode {
  OptionType type;
  bool is_boolean;
  const char *key; // in an object
  Cell value;
  const OptionNode *first_child, *next_sibling;
};

typedef VECTOR(OptionNode) OptionNodes;

// The root, or NULL. Its strings are kept in `strings`.
const OptionNode *option_json_parse(Call *call, const char *json, Pool *strings,
                                    OptionNodes *nodes);
