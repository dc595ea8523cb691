#include "query/merge/deepest.h"

#include "model/metrics.h"
#include "model/transform.h"

__extension__ typedef __int128 Wide;

enum { FP, DWARF, SIDES };

// A distinct stack of functions.
typedef struct {
  int64_t weight[SIDES];
  bool is_sampled[SIDES];
  uint32_t depth, root;
} Stack;

typedef struct {
  uint64_t stacks[SIDES], depths[SIDES];
} DepthSums;

typedef struct {
  const Profile *profile;
  const Metric *metric;
  bool is_empty;
  int64_t total;
} Recording;

typedef struct {
  Task *task;
  Builder *builder;
  Recording sides[SIDES];
  Trie tree; // of both sides, keyed by the result's frames
  VECTOR(Stack) stacks;
  const Profile *adding; // the side whose stacks are being added
} Merger;

static StringId process_name(const Profile *profile, uint32_t origin) {
  const Thread *thread = &profile->threads.items[profile->origins.items[origin].thread];
  StringId name = profile->processes.items[thread->process].name;
  return name ? name : thread->name;
}

// A pprof BLOB that was made from a recording still names its processes.
static bool is_perf_recording(const Profile *profile) {
  Text format = profile_text(profile, profile->format);
  if (text_equals(format, TEXT("perf-script")) || text_equals(format, TEXT("perf-data")))
    return true;
  for (size_t i = 0; text_equals(format, TEXT("pprof")) && i < profile->processes.count; i++)
    if (profile->processes.items[i].name) return true;
  return false;
}

static uint32_t function_frame(Merger *merger, const Profile *profile, StringId name,
                               uint32_t mapping) {
  Builder *builder = merger->builder;
  Text library = profile_text(profile, profile->mappings.items[mapping].name);
  return builder_frame(
      builder, builder_string(builder, profile_text(profile, name)),
      builder_mapping(builder, (Mapping){.name = builder_string(builder, library)}), 0, NULL, 0);
}

static uint32_t stack_below(Merger *merger, uint32_t parent, uint32_t frame) {
  if (!task_ok(merger->task)) return NONE;
  uint32_t node = trie_child(merger->task, &merger->tree, parent, frame);
  if (node != merger->stacks.count) return node;
  Stack stack = {.depth = 1, .root = node};
  if (parent != NONE) {
    stack.depth += merger->stacks.items[parent].depth;
    stack.root = merger->stacks.items[parent].root;
  }
  return VECTOR_PUSH(merger->task, &merger->stacks, stack) ? node : NONE;
}

static uint32_t add_callsite(void *context, Task *task, uint32_t node, uint32_t callsite) {
  Merger *merger = context;
  const Profile *profile = merger->adding;
  const Frame *frame = &profile->frames.items[profile->callsites.key[callsite]];
  for (uint32_t i = 0; i < frame_function_count(frame) && task_tick(task, 1); i++) {
    StringId name = frame_function(profile, frame, i).name;
    node = stack_below(merger, node, function_frame(merger, profile, name, frame->mapping));
  }
  return node;
}

static bool add_side(Merger *merger, int index) {
  Task *task = merger->task;
  Recording *side = &merger->sides[index];
  const Profile *profile = side->profile;
  const Series *series = &profile->series.items[side->metric->series];
  bool needs_roots = is_perf_recording(profile);
  uint32_t *roots = memory_nones(task, profile->origins.count);
  merger->adding = profile;
  PathCopier stacks = {
      .parent = profile->callsites.parent, .copy_node = add_callsite, .context = merger};
  side->is_empty = true;
  for (size_t row = 0; row < series->count && task_tick(task, 1); row++) {
    uint32_t origin = series->origin[row];
    if (needs_roots && roots[origin] == NONE)
      roots[origin] = stack_below(
          merger, NONE, function_frame(merger, profile, process_name(profile, origin), 0));
    uint32_t node = path_copy(task, &stacks, roots[origin], series->callsite[row]);
    if (node == NONE) break;
    int64_t weight = metric_value(side->metric, row);
    merger->stacks.items[node].is_sampled[index] = true;
    task_add(task, &merger->stacks.items[node].weight[index], weight);
    task_add(task, &side->total, weight);
    side->is_empty = side->is_empty && !weight;
  }
  path_copier_free(&stacks);
  memory_free(roots);
  return task_ok(task);
}

// The side whose stacks a process keeps, or SIDES for neither.
static int deeper_side(const Merger *merger, const DepthSums *sums) {
  if (merger->sides[FP].is_empty) return DWARF;
  if (!sums->stacks[FP]) return SIDES;
  bool is_deeper =
      (Wide)sums->depths[DWARF] * sums->stacks[FP] > (Wide)sums->depths[FP] * sums->stacks[DWARF];
  return is_deeper && !merger->sides[DWARF].is_empty ? DWARF : FP;
}

// *weight *= numerator / denominator, rounding half away from zero.
static bool scale_weight(Task *task, int64_t *weight, int64_t numerator, int64_t denominator) {
  if (!denominator) return task_fail(task, "the DWARF side cannot be scaled: its total is 0");
  Wide product = (Wide)*weight * numerator, divisor = denominator;
  bool is_negative = (product < 0) != (divisor < 0);
  if (product < 0) product = -product;
  if (divisor < 0) divisor = -divisor;
  Wide magnitude = (product + divisor / 2) / divisor;
  if (magnitude > INT64_MAX) return task_fail(task, "a scaled weight overflows 64 bits");
  *weight = (int64_t)(is_negative ? -magnitude : magnitude);
  return true;
}

static uint32_t result_callsite(void *context, Task *task, uint32_t parent, uint32_t node) {
  (void)task;
  Merger *merger = context;
  return builder_callsite(merger->builder, parent, merger->tree.key[node]);
}

static uint32_t start_result(Builder *builder, const Recording *model) {
  uint32_t series = builder_series(builder, SERIES_UNTIMED);
  uint32_t metric = builder_metric(builder, profile_text(model->profile, model->metric->name),
                                   profile_text(model->profile, model->metric->unit));
  if (metric != NONE) builder->profile->metrics.items[metric].decimals = model->metric->decimals;
  return series;
}

static bool keep_deeper_stacks(Merger *merger) {
  Task *task = merger->task;
  const Recording *fp = &merger->sides[FP], *dwarf = &merger->sides[DWARF];
  if (fp->is_empty && dwarf->is_empty)
    return task_fail(task, "the frame-pointer and the DWARF side are both empty");
  uint32_t series = start_result(merger->builder, fp->is_empty ? dwarf : fp);
  DepthSums *sums = NEW(task, DepthSums, merger->stacks.count); // by root
  for (size_t node = 0; node < merger->stacks.count && task_tick(task, 1); node++) {
    const Stack *stack = &merger->stacks.items[node];
    for (int side = FP; side < SIDES; side++) {
      sums[stack->root].stacks[side] += stack->is_sampled[side];
      sums[stack->root].depths[side] += stack->is_sampled[side] ? stack->depth : 0;
    }
  }
  PathCopier kept = {
      .parent = merger->tree.parent, .copy_node = result_callsite, .context = merger};
  for (uint32_t node = 0; node < merger->stacks.count && task_tick(task, 1); node++) {
    const Stack *stack = &merger->stacks.items[node];
    int side = deeper_side(merger, &sums[stack->root]);
    if (side == SIDES || !stack->is_sampled[side]) continue;
    int64_t weight = stack->weight[side];
    if (side == DWARF && !fp->is_empty) scale_weight(task, &weight, fp->total, dwarf->total);
    builder_sample(merger->builder, series, 0, path_copy(task, &kept, NONE, node), 0, &weight);
  }
  path_copier_free(&kept);
  memory_free(sums);
  return task_ok(task);
}

bool deepest_merge(Builder *builder, const Profile *fp, const Profile *dwarf) {
  const Metric *fp_metric = &fp->metrics.items[fp->default_metric];
  uint32_t namesake = metric_find(dwarf, profile_text(fp, fp_metric->name));
  if (namesake == NONE || !fp->series.items[fp_metric->series].count)
    namesake = dwarf->default_metric;
  Merger merger = {
      .task = builder->task,
      .builder = builder,
      .sides = {[FP] = {.profile = fp, .metric = fp_metric},
                [DWARF] = {.profile = dwarf, .metric = &dwarf->metrics.items[namesake]}}};
  if (add_side(&merger, FP) && add_side(&merger, DWARF)) keep_deeper_stacks(&merger);
  trie_free(&merger.tree);
  VECTOR_FREE(&merger.stacks);
  return task_ok(builder->task);
}

static void copy_notes(Builder *builder, const Profile *side) {
  Copier copier;
  if (copier_start(&copier, builder, side, COPY_LITTLE)) copier_notes(&copier);
  copier_free(&copier);
}

Profile *deepest_profile(Task *task, const Profile *fp, const Profile *dwarf) {
  Builder builder;
  Profile *merged = NULL;
  if (builder_start(&builder, task) && deepest_merge(&builder, fp, dwarf)) {
    copy_notes(&builder, dwarf);
    copy_notes(&builder, fp);
    merged = builder_finish(&builder);
  }
  builder_free(&builder);
  return merged;
}
