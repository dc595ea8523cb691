// Python's `marshal` format, versions 0 to 5, as far as plain data goes.
#pragma once

#include "base/memory.h"
#include "base/text.h"

typedef enum {
  PYTHON_OTHER,
  PYTHON_INTEGER,
  PYTHON_REAL,
  PYTHON_STRING,
  PYTHON_TUPLE,
  PYTHON_DICT
} PythonType;

typedef struct {
  PythonType type; // None and the booleans are "other"; a list counts as a tuple
  size_t offset;
  union {
    int64_t integer;
    double real;
    Text string; // borrowed from the input
    struct {
      uint32_t first, count; // in `items`; a dictionary's keys and values take turns
    };
  };
} PythonObject;

// Object 0 is the outermost. A zeroed one is empty.
typedef struct {
  VECTOR(PythonObject) objects;
  Indices items;
} Unmarshalled;

// Reads one object, which must be all of the bytes. An error gives the offset.
bool unmarshal(Task *task, Text bytes, Unmarshalled *result);
void unmarshalled_free(Unmarshalled *result);

static inline const PythonObject *python_item(const Unmarshalled *all, const PythonObject *object,
                                              uint32_t index) {
  return &all->objects.items[all->items.items[object->first + index]];
}

// A type's letter has this bit if later objects may refer to the one that it starts.
enum { MARSHAL_FLAG_REF = 0x80 };
