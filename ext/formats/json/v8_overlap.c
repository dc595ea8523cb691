#include "formats/json/v8_overlap.h"

#include "base/sort.h"

static int compare_rivals(const void *context, uint32_t first, uint32_t second) {
  const Rival *a = (const Rival *)context + first, *b = (const Rival *)context + second;
  if (a->thread != b->thread) return number_compare(a->thread, b->thread);
  return a->rank != b->rank ? number_compare(a->rank, b->rank) : number_compare(a->first, b->first);
}

// Adds a run with the times of these rivals.
static void list_times(Task *task, Rivalry *rivalry, const uint32_t *indices, size_t count) {
  size_t start = rivalry->firsts.count;
  for (size_t i = 0; i < count && task_tick(task, 1); i++) {
    const Rival *rival = &rivalry->rivals.items[indices[i]];
    if (VECTOR_PUSH(task, &rivalry->firsts, rival->first))
      (void)VECTOR_PUSH(task, &rivalry->lasts, rival->last);
  }
  if (!count || !task_ok(task)) return;
  numbers_sort(rivalry->firsts.items + start, count);
  numbers_sort(rivalry->lasts.items + start, count);
}

// How many of the rival's betters have such a time before `bound`.
static size_t count_before(const Numbers *times, const Rival *rival, int64_t bound) {
  size_t count = rival->end_better - rival->first_better;
  return count ? numbers_lower_bound(times->items + rival->first_better, count, bound) : 0;
}

static int64_t just_after(int64_t ts) { return ts + (ts < INT64_MAX); }

void rivalry_settle(Task *task, Rivalry *rivalry) {
  Rival *rivals = rivalry->rivals.items;
  Indices order = {0};
  for (uint32_t i = 0; i < rivalry->rivals.count && task_tick(task, 1); i++) {
    rivals[i].equals_last = INT64_MIN;
    if (rivals[i].first <= rivals[i].last) (void)VECTOR_PUSH(task, &order, i);
  }
  if (task_ok(task)) sort_indices(task, order.items, order.count, compare_rivals, rivals);
  for (size_t i = 1, thread_start = 0; i < order.count && task_tick(task, 1); i++) {
    Rival *rival = &rivals[order.items[i]];
    const Rival *before = &rivals[order.items[i - 1]];
    if (rival->thread != before->thread) {
      thread_start = i;
    } else if (rival->rank != before->rank) {
      rival->first_better = rivalry->firsts.count;
      list_times(task, rivalry, order.items + thread_start, i - thread_start);
      rival->end_better = rivalry->lasts.count;
    } else {
      rival->first_better = before->first_better;
      rival->end_better = before->end_better;
      rival->equals_last = before->last > before->equals_last ? before->last : before->equals_last;
    }
    if (rival->first < rival->equals_last ||
        count_before(&rivalry->firsts, rival, rival->last) >
            count_before(&rivalry->lasts, rival, just_after(rival->first)))
      rivalry->has_overlap = true;
  }
  VECTOR_FREE(&order);
}

bool rivalry_admits(const Rivalry *rivalry, uint32_t index, int64_t ts, int64_t *duration) {
  const Rival *rival = &rivalry->rivals.items[index];
  // A profile that starts just as another ends does not overlap it.
  int64_t free_from = ts == rival->first ? just_after(ts) : ts;
  if (rival->equals_last >= free_from) return false;
  size_t started = count_before(&rivalry->firsts, rival, just_after(ts));
  if (started > count_before(&rivalry->lasts, rival, free_from)) return false;
  if (rival->first_better + started == rival->end_better) return true;
  uint64_t room = (uint64_t)rivalry->firsts.items[rival->first_better + started] - (uint64_t)ts;
  if (room < (uint64_t)*duration) *duration = (int64_t)room;
  return true;
}

void rivalry_free(Rivalry *rivalry) {
  VECTOR_FREE(&rivalry->rivals);
  VECTOR_FREE(&rivalry->firsts);
  VECTOR_FREE(&rivalry->lasts);
}
