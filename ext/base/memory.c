#include "base/memory.h"

#include <string.h>

#include "base/os.h"

// Faulting a large column in page by page costs more than filling it.
enum { HUGE_PAGE_BYTES = 2 << 20 };

static void *reallocate(Task *task, void *block, size_t count, size_t item_size) {
  size_t size = 0;
  void *moved = NULL;
  if (!__builtin_mul_overflow(count, item_size, &size)) {
    do moved = host_realloc(block, size ? size : 1);
    while (!moved && task->make_room && task->make_room(task));
  }
  if (!moved) task_out_of_memory(task);
  if (moved && !block && size >= HUGE_PAGE_BYTES) os_advise_huge_pages(moved, size);
  return moved;
}

void *memory_unset(Task *task, size_t count, size_t item_size) {
  return reallocate(task, NULL, count, item_size);
}

void *memory_zeroed(Task *task, size_t count, size_t item_size) {
  void *block = memory_unset(task, count, item_size);
  return block ? memset(block, 0, count * item_size) : NULL;
}

uint32_t *memory_nones(Task *task, size_t count) {
  uint32_t *block = NEW_UNSET(task, uint32_t, count);
  return block ? memset(block, 0xff, count * sizeof *block) : NULL;
}

bool memory_resize(Task *task, void *pointer, size_t count, size_t item_size) {
  void *block = NULL;
  memcpy(&block, pointer, sizeof block);
  block = reallocate(task, block, count, item_size);
  if (block) memcpy(pointer, &block, sizeof block);
  return block != NULL;
}

bool vector_grow(Task *task, void *items, size_t *capacity, size_t needed, size_t item_size) {
  if (needed >= NONE / 2) return task_out_of_memory(task);
  size_t grown = *capacity * 2 + 8;
  if (grown < needed) grown = needed;
  if (!memory_resize(task, items, grown, item_size)) return false;
  *capacity = grown;
  return true;
}
