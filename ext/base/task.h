// One piece of work for the host: its first error, and the way to ask whether to go on.
//
// Errors are sticky. A function that fails records why and returns false, NULL or NONE; later
// failures keep the first message, so a run of calls may be checked once, with task_ok.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NONE UINT32_MAX     // no index
#define NO_NUMBER INT64_MIN // an unknown pid, tid, CPU, line or time
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

typedef enum { TASK_OK, TASK_FAILED, TASK_OUT_OF_MEMORY, TASK_STOPPED } TaskStatus;

typedef struct Task Task;
struct Task {
  TaskStatus status;
  unsigned workers; // threads that the work may use; 0 counts as 1
  size_t work;      // units done since should_stop was last asked
  // Both may be NULL, and may fail the task. `total` is 0 when unknown.
  bool (*should_stop)(Task *task);
  void (*progress)(Task *task, uint64_t done, uint64_t total);
  // Asked when an allocation fails: whether it has freed something. It may be NULL.
  bool (*make_room)(Task *task);
  void *host;
  char message[1024];
};

static inline bool task_ok(const Task *task) { return task->status == TASK_OK; }

// These three return false, for `return task_fail(...)`.
bool task_fail(Task *task, const char *format, ...) PRINTF_LIKE(2);
bool task_out_of_memory(Task *task);
// Puts "PLACE: " before the message of an ordinary failure.
bool task_locate(Task *task, const char *format, ...) PRINTF_LIKE(2);

// Adds to the message of an ordinary failure, such as one item of a list of what is allowed.
void task_explain(Task *task, const char *format, ...) PRINTF_LIKE(2);

// Asks the host whether to go on. False once the task has failed or was stopped.
bool task_poll(Task *task);

// Call from every loop whose length the input decides, with the rows or items just done.
static inline bool task_tick(Task *task, size_t units) {
  task->work += units;
  return task->work < 16384 ? task_ok(task) : task_poll(task);
}

static inline bool task_overflow(Task *task) { return task_fail(task, "a sum overflows 64 bits"); }

// *sum += term, or an overflow error.
static inline bool task_add(Task *task, int64_t *sum, int64_t term) {
  return !__builtin_add_overflow(*sum, term, sum) || task_overflow(task);
}

// *product *= factor, or an overflow error.
static inline bool task_multiply(Task *task, int64_t *product, int64_t factor) {
  return !__builtin_mul_overflow(*product, factor, product) ||
         task_fail(task, "a value overflows 64 bits");
}
