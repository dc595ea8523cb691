#include "formats/perfetto/origins.h"

typedef enum { PROCESS_ROW, THREAD_ROW } RowKind;

#define NO_TIMES ((TimeRange){INT64_MAX, INT64_MIN})

static int64_t number_or_none(uint32_t number) { return number == NONE ? NO_NUMBER : number; }

// Until origins_finish, `pid_use` keeps the machines apart.
static uint32_t early_process(Builder *builder, TaskId pid) {
  return builder_whole_process(
      builder, (Process){.pid = number_or_none(pid.number), .pid_use = pid.machine});
}

static uint32_t origin_on_thread(Builder *builder, const Context *context, uint32_t thread) {
  return builder_whole_origin(
      builder, (Origin){number_or_none(context->place.cpu),
                        thread,
                        context->labels,
                        {context->cpu_mode, context->unwind_error, context->session}});
}

uint32_t origins_add(Origins *origins, const Context *context, Moment moment) {
  Builder *builder = origins->builder;
  uint32_t process = early_process(builder, (TaskId){context->machine, context->place.pid});
  uint32_t thread = builder_thread(builder, process, number_or_none(context->place.tid), NO_STRING);
  uint32_t origin = origin_on_thread(builder, context, thread);
  EarlyOrigin early = {*context, moment, NO_TIMES, NONE, NO_TIMES};
  while (task_ok(builder->task) && origins->early.count <= origin)
    (void)VECTOR_PUSH(builder->task, &origins->early, early);
  return task_ok(builder->task) ? origin : NONE;
}

bool origins_may_split(const Origins *origins, uint32_t origin) {
  const Lives *lives = &origins->names->facts.lives;
  const Context *context = &origins->early.items[origin].context;
  return lives_have_change(lives, (TaskId){context->machine, context->place.pid}) ||
         lives_have_change(lives, (TaskId){context->machine, context->place.tid});
}

void origins_note_summed(Origins *origins, uint32_t origin, int64_t ts) {
  TimeRange *summed = &origins->early.items[origin].summed;
  if (ts < summed->first) summed->first = ts;
  if (ts > summed->last) summed->last = ts;
}

// ---- Splitting.

typedef struct {
  uint32_t kind, early_row, life, process;
} LifeKey;

// The first life to ask keeps the early row, and each later one gets a new row, which is blank.
// *is_new says that the life had none before. NONE on failure.
static uint32_t row_for_life(Origins *origins, LifeKey key, bool *is_new) {
  Task *task = origins->builder->task;
  Profile *profile = origins->builder->profile;
  StringId id = task_ok(task) ? pool_intern(task, &origins->life_keys, BYTES_OF(key)) : NO_STRING;
  *is_new = false;
  if (id <= origins->life_rows.count) return id ? origins->life_rows.items[id - 1] : NONE;
  uint32_t row = key.early_row;
  if (int_map_intern(task, &origins->taken_rows, int_map_pair(key.kind, row), id) != id) {
    row = (uint32_t)(key.kind == PROCESS_ROW ? profile->processes.count : profile->threads.count);
    (void)(key.kind == PROCESS_ROW ? VECTOR_PUSH(task, &profile->processes, (Process){0})
                                   : VECTOR_PUSH(task, &profile->threads, (Thread){0}));
  }
  *is_new = task_ok(task) && VECTOR_PUSH(task, &origins->life_rows, row);
  return *is_new ? row : NONE;
}

static uint32_t process_at(Origins *origins, TaskId pid, int64_t ts) {
  Builder *builder = origins->builder;
  const Names *names = origins->names;
  uint32_t early = early_process(builder, pid);
  if (pid.number == NONE) return early;
  bool is_new = false;
  uint32_t row = row_for_life(
      origins, (LifeKey){PROCESS_ROW, early, lives_find(&names->facts.lives, pid, ts).number, 0},
      &is_new);
  if (!is_new) return row;
  builder->profile->processes.items[row] = names_of_process(names, pid, ts);
  StringId package = names_package(builder->profile, names, pid, ts);
  return !package || int_map_set(builder->task, &origins->packages, row, package) ? row : NONE;
}

static TimeRange common_times(TimeRange a, TimeRange b) {
  return (TimeRange){a.first > b.first ? a.first : b.first, a.last < b.last ? a.last : b.last};
}

uint32_t origins_at(Origins *origins, uint32_t origin, int64_t ts) {
  Builder *builder = origins->builder;
  const Facts *facts = &origins->names->facts;
  EarlyOrigin *early = &origins->early.items[origin];
  if (times_include(early->settled_times, ts)) return early->settled;
  uint32_t early_thread = builder->profile->origins.items[origin].thread;
  if (!early_thread) {
    early->settled_times = ALL_TIMES;
    return early->settled = origin;
  }
  TaskId pid = {early->context.machine, early->context.place.pid};
  TaskId tid = {early->context.machine, early->context.place.tid};
  if (pid.number == NONE) pid.number = facts_find(facts, (FactKey){THREAD_PID, tid, 0}, ts);
  Life of_process = lives_find(&facts->lives, pid, ts),
       of_thread = lives_find(&facts->lives, tid, ts);
  // A heap's last dump is written once its process has gone.
  if (tid.number == NONE && of_process.follows_end && of_process.times.first > INT64_MIN &&
      !names_of_process(origins->names, pid, ts).name)
    ts = of_process.times.first - 1;

  bool is_new = false;
  uint32_t process = process_at(origins, pid, ts);
  uint32_t thread = row_for_life(
      origins, (LifeKey){THREAD_ROW, early_thread, of_thread.number, process}, &is_new);
  if (is_new)
    builder->profile->threads.items[thread] =
        (Thread){number_or_none(tid.number), process,
                 names_of_thread(origins->names, tid, pid.number == NONE ? 0 : pid.number, ts)};
  early->settled_times = common_times(of_process.times, of_thread.times);
  return early->settled = origin_on_thread(builder, &early->context, thread);
}

static bool move_rows(Origins *origins, Series *series) {
  for (size_t row = 0; row < series->count && task_tick(origins->builder->task, 1); row++) {
    uint32_t origin = series->origin[row];
    int64_t ts = series->is_timed ? series->ts[row] : origins->early.items[origin].summed.first;
    series->origin[row] = origins_at(origins, origin, ts);
  }
  return task_ok(origins->builder->task);
}

bool origins_settle(Origins *origins, const Clocks *clocks) {
  Builder *builder = origins->builder;
  Profile *profile = builder->profile;
  bool has_mixed_lives = false;
  for (uint32_t i = 0; i < origins->early.count && task_tick(builder->task, 1); i++) {
    const EarlyOrigin *early = &origins->early.items[i];
    bool was_summed = early->summed.first <= early->summed.last;
    origins_at(origins, i,
               was_summed ? early->summed.first : clocks_best_time(clocks, early->first_seen));
    has_mixed_lives |= was_summed && !times_include(early->settled_times, early->summed.last);
  }
  if (has_mixed_lives)
    builder_problem(
        builder, NO_NUMBER,
        "a pid or tid was used again, which the trace says only after the samples, so "
        "its first user has them all; read the trace with its times to keep them apart");
  for (size_t i = 0; origins->names->facts.lives.changes.count && i < profile->series.count; i++)
    move_rows(origins, &profile->series.items[i]);
  return task_ok(builder->task);
}

bool origins_finish(Origins *origins) {
  Task *task = origins->builder->task;
  Profile *profile = origins->builder->profile;
  IntMap last_uses = {0};
  for (size_t i = 0; i < profile->processes.count && task_tick(task, 1); i++) {
    Process *process = &profile->processes.items[i];
    uint32_t *use = int_map_place(task, &last_uses, (uint64_t)process->pid);
    if (use) process->pid_use = *use = *use == NONE ? 0 : *use + 1;
  }
  int_map_free(&last_uses);
  return task_ok(task);
}

void origins_free(Origins *origins) {
  memory_free(origins->recent);
  VECTOR_FREE(&origins->early);
  pool_free(&origins->life_keys);
  VECTOR_FREE(&origins->life_rows);
  int_map_free(&origins->taken_rows);
  int_map_free(&origins->packages);
}
