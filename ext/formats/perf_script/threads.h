// Who ran: the processes and threads of `perf script` text, and what side events tell about them.
#pragma once

#include "formats/perf_script/lines.h"
#include "model/builder.h"

// Start with `{.builder = builder}`.
typedef struct {
  Builder *builder;
  IntMap pid_by_tid;  // from side events, for headers with a tid alone
  IntMap name_by_pid; // the main thread's latest name
  IntMap process_by_pid;
} Threads;

// NONE on failure.
uint32_t threads_origin(Threads *threads, const Header *header);
// Takes in a side event, lost samples included.
bool threads_observe(Threads *threads, const Header *header);
// Names each process after its main thread, where that was seen.
void threads_finish(Threads *threads);
void threads_free(Threads *threads);
