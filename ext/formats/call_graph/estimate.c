// Callers first, each function shares what has come to it along each stack among its own lines and
// its calls. Every stack gives away its weight and every site gets its amount, to the unit. So the
// totals by function are right however the shares are chosen, and only the choice is an estimate.
#include "formats/call_graph/estimate.h"

#include "base/bounds.h"
#include "base/sort.h"
#include "formats/call_graph/cycle.h"

// How many shares may be split in proportion: for a small graph, for each site, and at most.
enum { LEAST_DETAIL = 4000, DETAIL_PER_SITE = 8, MOST_DETAIL = 200000 };

// A site, or for NONE all of a function's own, and what it is still to get.
typedef struct {
  int64_t weight;
  uint32_t site;
} Claim;

typedef struct {
  Growth growth;
  uint32_t series;
  size_t spare_frames; // what the metrics so far have left of LIMIT_ESTIMATED_FRAMES
  VECTOR(Claim) claims;
  Pieces own, samples; // of the function at hand
  Indices places;      // by callsite + 1: where merge_equal last put it
  Indices piece_order, claim_order;
} Estimator;

// ---- Sharing.

static bool merge_equal(Estimator *estimator, Pieces *pieces) {
  Task *task = estimator->growth.task;
  Indices *places = &estimator->places;
  size_t needed = estimator->growth.flow->builder->profile->callsites.count + 1, kept = 0;
  if (!task_ok(task) || !VECTOR_RESERVE(task, places, needed)) return false;
  while (places->count < needed) places->items[places->count++] = NONE;
  for (size_t i = 0; i < pieces->count; i++) {
    Piece piece = pieces->items[i];
    uint32_t *place = &places->items[piece.callsite == NONE ? 0 : piece.callsite + 1];
    if (*place < kept && pieces->items[*place].callsite == piece.callsite) {
      pieces->items[*place].weight += piece.weight;
    } else {
      *place = (uint32_t)kept;
      pieces->items[kept++] = piece;
    }
  }
  pieces->count = kept;
  return true;
}

static int compare_pieces(const void *context, uint32_t a, uint32_t b) {
  const Piece *pieces = context;
  return number_compare(pieces[b].weight, pieces[a].weight);
}

static int compare_claims(const void *context, uint32_t a, uint32_t b) {
  const Claim *claims = context;
  return number_compare(claims[b].weight, claims[a].weight);
}

static bool order_by(Task *task, Indices *order, size_t count, IndexComparison compare,
                     const void *items) {
  if (!VECTOR_RESERVE(task, order, count)) return false;
  for (uint32_t i = 0; i < count; i++) order->items[i] = i;
  return count < 2 || sort_indices(task, order->items, count, compare, items);
}

static void give(Estimator *estimator, uint32_t function, Piece *piece, uint32_t site,
                 int64_t weight) {
  Growth *growth = &estimator->growth;
  Piece given = {weight, piece->callsite};
  Pieces *receiver = &estimator->own;
  piece->weight -= weight;
  if (site != NONE) {
    uint32_t callee = growth->flow->graph->sites.items[site].callee;
    given.callsite = growth_step(growth, piece->callsite, function, site);
    receiver = callee == NONE ? &estimator->samples : &growth->arrived[callee];
  }
  (void)VECTOR_PUSH(growth->task, receiver, given);
}

// Each claim, heaviest first, takes its part of each piece for as long as that has the grain.
static void share_in_proportion(Estimator *estimator, uint32_t function, Pieces *pieces) {
  Growth *growth = &estimator->growth;
  int64_t total = 0;
  for (size_t i = 0; i < pieces->count; i++) total += pieces->items[i].weight;
  for (size_t i = 0; i < estimator->claims.count && task_ok(growth->task); i++) {
    Claim *claim = &estimator->claims.items[estimator->claim_order.items[i]];
    int64_t claimed = claim->weight;
    for (size_t j = 0; j < pieces->count && claim->weight; j++) {
      Piece *piece = &pieces->items[estimator->piece_order.items[j]];
      int64_t part = smaller(portion(piece->weight, claimed, total), claim->weight);
      if (part < growth->grain) break;
      give(estimator, function, piece, claim->site, part);
      claim->weight -= part;
    }
    // The next is measured against what is left: the claims still to come, and this one's rest.
    total -= claimed - claim->weight;
  }
}

// The lightest pieces go whole to the heaviest claims, which is where they most likely went. This
// makes fewer parts than there are pieces and claims.
static void share_the_rest(Estimator *estimator, uint32_t function, Pieces *pieces) {
  size_t left = pieces->count;
  for (size_t i = 0; i < estimator->claims.count; i++) {
    Claim *claim = &estimator->claims.items[estimator->claim_order.items[i]];
    while (claim->weight && left && task_ok(estimator->growth.task)) {
      Piece *piece = &pieces->items[estimator->piece_order.items[left - 1]];
      int64_t part = smaller(piece->weight, claim->weight);
      if (part) give(estimator, function, piece, claim->site, part);
      claim->weight -= part;
      left -= !piece->weight;
    }
  }
}

static bool share(Estimator *estimator, uint32_t function, Pieces *pieces) {
  Task *task = estimator->growth.task;
  if (!merge_equal(estimator, pieces) ||
      !order_by(task, &estimator->piece_order, pieces->count, compare_pieces, pieces->items) ||
      !order_by(task, &estimator->claim_order, estimator->claims.count, compare_claims,
                estimator->claims.items))
    return false;
  if (pieces->count > 1 && estimator->claims.count > 1)
    share_in_proportion(estimator, function, pieces);
  share_the_rest(estimator, function, pieces);
  return task_ok(task);
}

// ---- One function.

// Over the budget, light stacks give their weight to the heaviest; far over it, all do.
static void cut_for_size(Growth *growth, Pieces *pieces) {
  int64_t least = growth->steps / 2 > growth->budget ? INT64_MAX : growth->grain;
  for (size_t i = 1; i < pieces->count; i++) {
    Piece piece = pieces->items[i];
    if (piece.weight <= pieces->items[0].weight) continue;
    pieces->items[i] = pieces->items[0];
    pieces->items[0] = piece;
  }
  for (size_t i = pieces->count; i-- > 1;) {
    if (pieces->items[i].weight >= least) continue;
    growth->was_cut |= pieces->items[i].callsite != pieces->items[0].callsite;
    pieces->items[0].weight += pieces->items[i].weight;
    pieces->items[i] = pieces->items[--pieces->count];
  }
}

// Lists its own sites; or its calls to other groups, and its own sites as one.
static bool list_claims(Estimator *estimator, uint32_t function, bool only_own) {
  Task *task = estimator->growth.task;
  const Flow *flow = estimator->growth.flow;
  int64_t own = 0;
  estimator->claims.count = 0;
  for (uint32_t at = flow->inside.first[function]; at < flow->inside.first[function + 1]; at++) {
    Claim claim = {flow->amounts[flow->inside.sites[at]], flow->inside.sites[at]};
    bool is_own = flow->graph->sites.items[claim.site].callee == NONE;
    if (is_own) own += claim.weight;
    if (claim.weight && is_own == only_own && !flow_stays_in_group(flow, claim.site) &&
        !VECTOR_PUSH(task, &estimator->claims, claim))
      return false;
  }
  return only_own || !own || VECTOR_PUSH(task, &estimator->claims, (Claim){own, NONE});
}

static bool grow_function(Estimator *estimator, uint32_t function) {
  Growth *growth = &estimator->growth;
  const Flow *flow = growth->flow;
  Pieces *arrived = &growth->arrived[function], *samples = &estimator->samples;
  if (growth_is_over_budget(growth)) cut_for_size(growth, arrived);
  estimator->own.count = samples->count = 0;
  if (arrived->count && list_claims(estimator, function, false) &&
      share(estimator, function, arrived) && list_claims(estimator, function, true) &&
      share(estimator, function, &estimator->own) && merge_equal(estimator, samples))
    for (size_t i = 0; i < samples->count; i++)
      builder_sample(flow->builder, estimator->series, 0, samples->items[i].callsite,
                     flow->graph->functions.items[function].origin, &samples->items[i].weight);
  VECTOR_FREE(arrived);
  return task_tick(growth->task, 1);
}

// ---- One metric.

static bool grow_group(Estimator *estimator, uint32_t group) {
  Growth *growth = &estimator->growth;
  const Flow *flow = growth->flow;
  uint32_t start = flow->group_starts.items[group], end = flow->group_starts.items[group + 1];
  for (uint32_t i = start; i < end; i++) {
    Piece root = {flow->passages[flow->members[i]].root, NONE};
    if (root.weight && !VECTOR_PUSH(growth->task, &growth->arrived[flow->members[i]], root))
      return false;
  }
  if (end - start > 1) cycle_cross(growth, group);
  for (uint32_t i = start; i < end && task_ok(growth->task); i++)
    grow_function(estimator, flow->members[i]);
  return task_ok(growth->task);
}

// What is negative cannot flow, so it stands at the root.
static bool add_negative_costs(Estimator *estimator, const GraphMetric *metric) {
  Growth *growth = &estimator->growth;
  const CallGraph *graph = growth->flow->graph;
  for (uint32_t i = 0; i < metric->costs.count && task_tick(growth->task, 1); i++) {
    const Site *site = &graph->sites.items[i];
    if (site->callee == NONE && metric->costs.items[i] < 0)
      builder_sample(growth->flow->builder, estimator->series, 0,
                     growth_step(growth, NONE, site->function, i),
                     graph->functions.items[site->function].origin, &metric->costs.items[i]);
  }
  return task_ok(growth->task);
}

// A function's proportional shares number at most its cumulative value over the grain.
static int64_t choose_grain(const Flow *flow) {
  int64_t detail =
      smaller(MOST_DETAIL, LEAST_DETAIL + DETAIL_PER_SITE * (int64_t)flow->graph->sites.count);
  double sum = 0;
  for (size_t i = 0; i < flow->graph->functions.count; i++)
    sum += (double)flow->passages[i].through;
  double grain = sum / (double)detail;
  return grain < 0x1p62 ? (int64_t)grain + 1 : INT64_MAX;
}

static bool grow_metric(Estimator *estimator, const GraphMetric *metric) {
  Growth *growth = &estimator->growth;
  const Flow *flow = growth->flow;
  estimator->series = builder_series(flow->builder, SERIES_UNTIMED);
  builder_metric(flow->builder, metric->name, metric->unit);
  growth->grain = choose_grain(flow);
  growth->steps = 0;
  growth->budget = estimator->spare_frames + LIMIT_FRAMES_PER_SITE * flow->graph->sites.count;
  growth->was_cut = false;
  for (size_t group = flow->group_starts.count - 1; group-- && task_ok(growth->task);)
    grow_group(estimator, (uint32_t)group);
  size_t unused = growth_is_over_budget(growth) ? 0 : growth->budget - growth->steps;
  if (unused < estimator->spare_frames) estimator->spare_frames = unused;
  return add_negative_costs(estimator, metric) &&
         (!growth->was_cut ||
          builder_problem(flow->builder, NO_NUMBER,
                          "%.*s: the estimated tree was cut for size, so self values are the "
                          "file's and cumulative ones may differ from it",
                          TEXT_SHOWN(metric->name)));
}

static bool has_calls(const CallGraph *graph) {
  for (size_t i = 0; i < graph->sites.count; i++)
    if (graph->sites.items[i].callee != NONE) return true;
  return false;
}

bool graph_estimate_stacks(Builder *builder, const CallGraph *graph) {
  Task *task = builder->task;
  Flow flow;
  Estimator estimator = {
      .growth = {.task = task,
                 .flow = &flow,
                 .arrived = NEW(task, Pieces, graph->functions.count),
                 .frames = memory_nones(task, graph->sites.count + graph->functions.count)},
      .spare_frames = LIMIT_ESTIMATED_FRAMES};
  if (flow_start(&flow, builder, graph))
    for (size_t i = 0; i < graph->metrics.count && task_ok(task); i++)
      if (flow_balance(&flow, &graph->metrics.items[i]))
        grow_metric(&estimator, &graph->metrics.items[i]);
  builder_metadata(builder, TEXT(ESTIMATE_KEY),
                   has_calls(graph) ? TEXT("stacks are estimated from a call graph")
                                    : TEXT("stacks are unknown: the file has no calls"));
  for (size_t i = 0; estimator.growth.arrived && i < graph->functions.count; i++)
    memory_free(estimator.growth.arrived[i].items);
  memory_free(estimator.growth.arrived);
  memory_free(estimator.growth.frames);
  memory_free(estimator.claims.items);
  memory_free(estimator.own.items);
  memory_free(estimator.samples.items);
  memory_free(estimator.places.items);
  memory_free(estimator.piece_order.items);
  memory_free(estimator.claim_order.items);
  flow_free(&flow);
  return task_ok(task);
}
