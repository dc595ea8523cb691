#include "base/parallel.h"

#include <stdatomic.h>
#include <string.h>

#include "base/os.h"

typedef struct {
  Task task;
  PartFunction function;
  void *shared;
  unsigned part;
  bool has_thread;
  OsThread thread;
} Worker;

unsigned parallel_parts(const Task *task, size_t units, size_t least_units) {
  size_t parts = units / least_units;
  if (parts > task->workers) parts = task->workers;
  if (parts > MOST_WORKERS) parts = MOST_WORKERS;
  return parts ? (unsigned)parts : 1;
}

static bool is_abandoned(Task *task) { return atomic_load((atomic_bool *)task->host); }

static void *work(void *argument) {
  Worker *worker = argument;
  worker->function(&worker->task, worker->shared, worker->part);
  return NULL;
}

bool parallel_adopt_failure(Task *task, const Task *part) {
  if (task_ok(task) && !task_ok(part)) {
    task->status = part->status;
    memcpy(task->message, part->message, sizeof task->message);
  }
  return task_ok(task);
}

bool parallel_run(Task *task, unsigned parts, PartFunction function, void *shared) {
  Worker workers[MOST_WORKERS];
  atomic_bool abandoned = false;
  for (unsigned part = 1; part < parts; part++) {
    workers[part] = (Worker){.task = {.should_stop = is_abandoned, .host = &abandoned},
                             .function = function,
                             .shared = shared,
                             .part = part};
    workers[part].has_thread =
        task->workers > 1 && os_thread_start(&workers[part].thread, work, &workers[part]);
  }
  function(task, shared, 0);
  for (unsigned part = 1; part < parts; part++) {
    Worker *worker = &workers[part];
    if (!task_ok(task)) atomic_store(&abandoned, true);
    if (worker->has_thread)
      os_thread_join(worker->thread);
    else if (task_ok(task))
      work(worker);
    parallel_adopt_failure(task, &worker->task);
  }
  return task_ok(task);
}
