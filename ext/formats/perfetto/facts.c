#include "formats/perfetto/facts.h"

typedef struct {
  FactKey key;
  uint32_t life, process_life;
} LifeKey;

bool facts_add(Task *task, Facts *facts, FactKey key, uint32_t value, Moment moment) {
  return VECTOR_PUSH(task, &facts->said,
                     ((Fact){key, value, moment.clock, {moment.ns, moment.ns}}));
}

bool facts_add_switch(Task *task, Facts *facts, TaskId id, StringId name, Moment moment) {
  uint64_t key = int_map_pair(id.machine, id.number);
  uint32_t row = int_map_get(&facts->last_switches, key);
  if (row == NONE || facts->said.items[row].value != name)
    return facts_add(task, facts, (FactKey){THREAD_NAME_BY_FTRACE, id, 0}, name, moment) &&
           int_map_set(task, &facts->last_switches, key, (uint32_t)facts->said.count - 1);
  TimeRange *times = &facts->said.items[row].times;
  if (moment.ns < times->first) times->first = moment.ns;
  if (moment.ns > times->last) times->last = moment.ns;
  return true;
}

static LifeKey life_key(const Facts *facts, FactKey key, int64_t ts) {
  return (LifeKey){key, lives_find(&facts->lives, key.id, ts).number,
                   lives_find(&facts->lives, (TaskId){key.id.machine, key.pid}, ts).number};
}

static bool keep_if_latest(Task *task, Facts *facts, const Fact *fact, int64_t ts) {
  LifeKey key = life_key(facts, fact->key, ts);
  DatedValue dated = {ts, fact->value};
  StringId id = pool_intern(task, &facts->keys, BYTES_OF(key));
  if (!id) return false;
  if (id > facts->latest.count) return VECTOR_PUSH(task, &facts->latest, dated);
  if (facts->latest.items[id - 1].ts <= ts) facts->latest.items[id - 1] = dated;
  return true;
}

bool facts_settle(Task *task, Facts *facts, const Clocks *clocks) {
  lives_settle(task, &facts->lives, clocks);
  for (size_t i = 0; i < facts->said.count && task_tick(task, 1); i++) {
    const Fact *fact = &facts->said.items[i];
    if (keep_if_latest(task, facts, fact,
                       clocks_best_time(clocks, (Moment){fact->times.first, fact->clock})) &&
        fact->times.last != fact->times.first)
      keep_if_latest(task, facts, fact,
                     clocks_best_time(clocks, (Moment){fact->times.last, fact->clock}));
  }
  return task_ok(task);
}

uint32_t facts_find(const Facts *facts, FactKey key, int64_t ts) {
  LifeKey wanted = life_key(facts, key, ts);
  StringId id = pool_find(&facts->keys, BYTES_OF(wanted));
  return id ? facts->latest.items[id - 1].value : NONE;
}

void facts_free(Facts *facts) {
  lives_free(&facts->lives);
  VECTOR_FREE(&facts->said);
  int_map_free(&facts->last_switches);
  pool_free(&facts->keys);
  VECTOR_FREE(&facts->latest);
}
