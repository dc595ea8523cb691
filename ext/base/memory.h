// Checked allocation and growable arrays. A failure is recorded in the task.
#pragma once

#include "base/task.h"

// Supplied by the program that links base/: SQLite's allocator in the extension.
void *host_realloc(void *block, size_t size);
void host_free(void *block);

// `count` items, zeroed or not. NULL only on failure, even for no items.
void *memory_zeroed(Task *task, size_t count, size_t item_size);
void *memory_unset(Task *task, size_t count, size_t item_size);
// `count` indices, each NONE.
uint32_t *memory_nones(Task *task, size_t count);
// `pointer` is the address of a pointer, which keeps its block on failure.
bool memory_resize(Task *task, void *pointer, size_t count, size_t item_size);
static inline void memory_free(void *block) { host_free(block); }

#define NEW(task, Type, count) ((Type *)memory_zeroed((task), (count), sizeof(Type)))
#define NEW_UNSET(task, Type, count) ((Type *)memory_unset((task), (count), sizeof(Type)))

// A zeroed vector is empty. Its count always fits a 32-bit index.
#define VECTOR(Type)                                                                               \
  struct {                                                                                         \
    Type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }

typedef VECTOR(uint32_t) Indices;
typedef VECTOR(int64_t) Numbers;

bool vector_grow(Task *task, void *items, size_t *capacity, size_t needed, size_t item_size);

// These evaluate `vector` more than once. RESERVE makes room for `total` items in all.
#define VECTOR_RESERVE(task, vector, total)                                                        \
  ((total) <= (vector)->capacity ||                                                                \
   vector_grow((task), &(vector)->items, &(vector)->capacity, (total), sizeof *(vector)->items))
#define VECTOR_PUSH(task, vector, ...)                                                             \
  (VECTOR_RESERVE((task), (vector), (vector)->count + 1) &&                                        \
   ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))
#define VECTOR_FREE(vector)                                                                        \
  (memory_free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
