#include "sqlite/progress.h"

#include <stdio.h>

#include "base/os.h"

enum { REPORT_INTERVAL_MS = 100 };

static void report(Progress *progress) {
  if (progress->report) {
    sqlite3_bind_int64(progress->report, 1, (sqlite3_int64)progress->done);
    if (progress->total) sqlite3_bind_int64(progress->report, 2, (sqlite3_int64)progress->total);
    if (!call_step(progress->call, progress->report))
      task_locate(&progress->call->task, "option 'progress'");
    sqlite3_reset(progress->report);
  } else if (progress->total) {
    (void)fprintf(stderr, "\rflamegraph: %3d%% of %llu bytes",
                  (int)(100.0 * (double)progress->done / (double)progress->total),
                  (unsigned long long)progress->total);
  } else {
    (void)fprintf(stderr, "\rflamegraph: %llu bytes", (unsigned long long)progress->done);
  }
  progress->has_printed = !progress->report;
}

static void advance(Task *task, uint64_t done, uint64_t total) {
  Progress *progress = task->host;
  if (!progress->is_storing) progress->total = total;
  if (progress->is_storing && !progress->total) return;
  if (progress->total) {
    double share = done < total ? (double)done / (double)total : 1;
    if (progress->will_store) share = (share + progress->is_storing) / 2;
    done = (uint64_t)(share * (double)(progress->total - 1));
  }
  if (done > progress->done) progress->done = done;
  int64_t now_ms = os_now_ms();
  if (now_ms - progress->last_report_ms < REPORT_INTERVAL_MS || !task_ok(task)) return;
  progress->last_report_ms = now_ms;
  report(progress);
}

bool progress_begin(Progress *progress, Call *call, const Options *options, bool will_store) {
  *progress = (Progress){.call = call, .will_store = will_store};
  if (options->progress_function) {
    progress->report = call_prepare(call, "SELECT \"%w\"(?1, ?2)", options->progress_function);
    if (!progress->report) return task_locate(&call->task, "option 'progress'");
  }
  if (progress->report || options->progress_on_stderr) {
    call->task.progress = advance;
    call->task.host = progress;
  }
  return true;
}

bool progress_complete(Progress *progress) {
  Task *task = &progress->call->task;
  if (!task->progress || !task_ok(task)) return task_ok(task);
  if (!progress->total) progress->total = progress->done ? progress->done : 1;
  progress->done = progress->total;
  report(progress);
  return task_ok(task);
}

void progress_end(Progress *progress) {
  if (progress->has_printed) (void)fputc('\n', stderr);
  if (progress->call) progress->call->task.progress = NULL;
  sqlite3_finalize(progress->report);
}
