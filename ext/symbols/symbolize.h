// Names the frames of every library, once for each distinct address.
#pragma once

#include <stdatomic.h>

#include "symbols/host.h"

// Fails the task if `symfs` is given and is no folder.
bool symbol_search_check(Task *task, const SymbolSearch *options);

// ---- Loading ahead. Most of the time of naming goes into reading the kernel's list and unpacking
// debug information, which need no addresses. Other threads can do that while a recording is still
// being read. They see only their jobs, and no result depends on which jobs were done.

enum { MOST_PRELOADED = 32 }; // each stays in memory until the end

typedef struct {
  uint32_t library; // NONE for the kernel's list
  StringId build_id;
  const char *symfs;
  Text path, build_id_text;
  Binary *binary; // the result, if one was found
} PreloadJob;

// Zeroed, it has no jobs.
typedef struct {
  PreloadJob jobs[MOST_PRELOADED];
  atomic_size_t planned, taken;
  size_t libraries_seen; // of those that are used
  KernelList kernel;
} Preload;

// Adds a job for each library that has come into use. Only the reading thread may call this.
void preload_plan(Preload *preload, const Libraries *libraries);
static inline size_t preload_waiting_jobs(Preload *preload) {
  return preload->planned - preload->taken;
}
// Does jobs until none is waiting. Any number of threads may, also while jobs are being added.
void preload_run(Task *task, Preload *preload);
void preload_free(Preload *preload);

// ---- Naming.

// Each library with addresses that stay nameless becomes one problem.
bool libraries_symbolize(Libraries *libraries, Preload *preload);
void libraries_close_binaries(Libraries *libraries);
