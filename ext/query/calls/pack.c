#include "query/calls/pack.h"

#include "base/parallel.h"
#include "model/metrics.h"
#include "model/packed.h"
#include "query/calls/top.h"
#include "query/calls/top_names.h"

typedef struct {
  IndexedProfile *indexed;
  Buffer *out;
  unsigned columns_part, top_part;
  Packer *packer;
  WeightedTree weighted;
  Top top;
  bool has_top;
} Packing;

static bool sums_fit(const Profile *profile, uint32_t index) {
  if (index == NONE) return true;
  const Metric *metric = &profile->metrics.items[index];
  size_t count = metric->values ? profile->series.items[metric->series].count : 0;
  Task trial = {0};
  int64_t magnitude = 0;
  for (size_t row = 0; row < count; row++)
    if (!tally_magnitude(&trial, &magnitude, metric->values[row])) return false;
  return true;
}

// A profile whose sums may overflow can still be kept and asked in parts, so it goes without a top.
static void make_top(Task *task, Packing *packing) {
  static const Query PLAIN = {.selection.window = {NO_NUMBER, NO_NUMBER}};
  const Profile *profile = packing->indexed->profile;
  packing->has_top = sums_fit(profile, profile->default_metric) &&
                     sums_fit(profile, metric_count_of(profile, profile->default_metric)) &&
                     weighted_tree_build(task, packing->indexed, &PLAIN.selection, &PLAIN.shape,
                                         WITH_COUNTS, &packing->weighted) &&
                     top_build_with_calls(task, &packing->weighted, &PLAIN.filters, &packing->top);
}

static void run_part(Task *task, void *shared, unsigned part) {
  Packing *packing = shared;
  if (part == packing->columns_part) {
    Task *owner = packing->out->task;
    packing->out->task = task;
    packing->packer = packer_start(packing->indexed->profile, packing->out);
    packing->out->task = owner;
  }
  if (part == packing->top_part && task_ok(task)) make_top(task, packing);
}

bool indexed_pack(IndexedProfile *indexed, Buffer *out, bool *kept_all) {
  Task *task = out->task;
  const Profile *profile = indexed->profile;
  size_t samples =
      profile->series.items[profile->metrics.items[profile->default_metric].series].count;
  unsigned parts = parallel_halves(task, profile->callsites.count, THREAD_WORTHY_CALLSITES);
  // Only part 0 can start further threads, so it takes the longer job.
  bool is_top_longer = samples < profile->callsites.count;
  Packing packing = {.indexed = indexed,
                     .out = out,
                     .columns_part = is_top_longer ? parts - 1 : 0,
                     .top_part = is_top_longer ? 0 : parts - 1};
  if (parallel_run(task, parts, run_part, &packing) &&
      packer_finish(packing.packer, packing.has_top ? &packing.top : NULL) && kept_all)
    *kept_all = packer_kept_all(packing.packer);
  packer_free(packing.packer);
  top_free(&packing.top);
  weighted_tree_free(&packing.weighted);
  return task_ok(task);
}
