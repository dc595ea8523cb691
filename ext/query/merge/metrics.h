// Which metrics of the inputs are the same, and what the merge calls them. Every choice made here
// is the same for any order and grouping of the inputs.
#pragma once

#include "model/builder.h"

// A metric as one input has it.
typedef struct {
  Text name, unit;
  uint32_t series;
  bool is_default;
} InputMetric;

typedef struct {
  Text name, unit; // the name less the unit that an earlier merge put after it
  bool shows_unit, was_default;
  // Metrics share a series only if they did in every input, so that no metric is given the count
  // of another's samples.
  uint32_t series;
} MergedMetric;

// Zeroed, there are none.
typedef struct {
  VECTOR(MergedMetric) list;
  Pool names;
  IntMap by_name_and_unit;
} MergedMetrics;

// Takes note of all the metrics of one input, and puts the index of each in `indices`.
bool merged_metrics_match(Task *task, MergedMetrics *metrics, const InputMetric *inputs,
                          size_t count, uint32_t *indices);
// Gives a builder that has none the series and metrics. The result, for the caller to free, has the
// index in `list` of each of the builder's metrics.
uint32_t *merged_metrics_declare(MergedMetrics *metrics, Builder *builder);
void merged_metrics_free(MergedMetrics *metrics);
