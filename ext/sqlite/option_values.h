// Reads the value of one option into its field. Errors leave naming the option to the caller.
#pragma once

#include "sqlite/option_json.h"
#include "sqlite/options.h"

typedef bool OptionReader(Call *call, const OptionNode *node, void *field);

OptionReader option_string;     // const char *
OptionReader option_strings;    // Strings
OptionReader option_boolean;    // bool
OptionReader option_integer;    // int64_t
OptionReader option_size;       // int64_t, not negative
OptionReader option_integers;   // Numbers
OptionReader option_percentage; // double
OptionReader option_pattern;    // Pattern *
OptionReader option_patterns;   // Patterns

// The node's items if it is an array, else the node alone; follow with option_next_item.
const OptionNode *option_first_item(const OptionNode *node);
const OptionNode *option_next_item(const OptionNode *node, const OptionNode *item);
bool option_wrong_type(Call *call, const OptionNode *node, const char *wanted);
