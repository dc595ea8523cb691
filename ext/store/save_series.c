// Saves a series: its samples or allocations, and what says how to read them back.
#include "model/metrics.h"
#include "store/saver.h"

// The metric that perf_sample is for: the default, unless that is a heap's. NONE if all are.
static uint32_t cpu_metric(const Profile *profile) {
  if (metric_heap_role(profile, profile->default_metric) == NOT_HEAP)
    return profile->default_metric;
  for (uint32_t metric = 0; metric < profile->metrics.count; metric++)
    if (metric_heap_role(profile, metric) == NOT_HEAP) return metric;
  return NONE;
}

typedef struct {
  const Series *series;
  RangedTable table;
  uint32_t count_metric; // shown in flamegraph_count, or NONE
  uint32_t only_counted; // the same, unless it has fractions and so stands in flamegraph_values too
} Layout;

static Layout lay_out(const Profile *profile, uint32_t index) {
  const Series *series = &profile->series.items[index];
  if (series->is_heap) return (Layout){series, TABLE_ALLOCATION, NONE, NONE};
  uint32_t main = cpu_metric(profile);
  bool is_main = main != NONE && profile->metrics.items[main].series == index;
  uint32_t count = metric_count_of(profile, is_main ? main : series->first_metric);
  bool is_whole = count != NONE && !profile->metrics.items[count].decimals;
  return (Layout){series, is_main ? TABLE_PERF_SAMPLE : TABLE_OTHER_SAMPLE, count,
                  is_whole ? count : NONE};
}

static Cell values_cell(const Profile *profile, const Layout *layout, size_t row, Buffer *array) {
  const Series *series = layout->series;
  uint32_t stored = series->metric_count - (layout->only_counted != NONE);
  array->size = 0;
  for (uint32_t i = series->first_metric; i < series->first_metric + series->metric_count; i++) {
    if (i == layout->only_counted) continue;
    int64_t value = metric_value(&profile->metrics.items[i], row);
    if (stored == 1) return cell_integer(value);
    buffer_append_char(array, array->size ? ',' : '[');
    buffer_append_integer(array, value);
  }
  if (!stored) return NULL_CELL;
  buffer_append_char(array, ']');
  return cell_text(buffer_text(array));
}

static Cell ts_cell(const Series *series, size_t row) {
  return cell_integer(series->is_timed ? series->ts[row] : 0);
}

static bool save_samples(Saver *saver, const Layout *layout) {
  const Profile *profile = saver->profile;
  const Series *series = layout->series;
  const Metric *count =
      layout->count_metric == NONE ? NULL : &profile->metrics.items[layout->count_metric];
  Buffer array = {.task = &saver->call->task};
  saver_start_table(saver, layout->table,
                    "ts, utid, cpu, callsite_id, flamegraph_count, flamegraph_label_set, "
                    "flamegraph_values");
  for (size_t row = 0; row < series->count && task_ok(array.task); row++) {
    const Origin *origin = &profile->origins.items[series->origin[row]];
    saver_add(saver,
              (Cell[]){ts_cell(series, row), saver_id(saver, TABLE_THREAD, origin->thread),
                       cell_number(origin->cpu),
                       saver_id(saver, TABLE_CALLSITE, series->callsite[row]),
                       count ? cell_amount(metric_value(count, row), count->decimals) : NULL_CELL,
                       cell_number(saver->label_set_ids[origin->labels]),
                       values_cell(profile, layout, row, &array)});
  }
  buffer_free(&array);
  return saver_finish_table(saver);
}

// A row must not have a count and a size of opposite sign, so such a change takes two.
static void save_change(Saver *saver, const Series *series, size_t row, int64_t count,
                        int64_t size) {
  const Profile *profile = saver->profile;
  const Origin *origin = &profile->origins.items[series->origin[row]];
  bool is_split = (count < 0 && size > 0) || (count > 0 && size < 0);
  Cell cells[] = {ts_cell(series, row),
                  saver_id(saver, TABLE_PROCESS, profile->threads.items[origin->thread].process),
                  saver_text(saver, profile_label_value(profile, origin->labels, TEXT("heap"))),
                  saver_id(saver, TABLE_CALLSITE, series->callsite[row]),
                  cell_integer(count),
                  cell_integer(is_split ? 0 : size)};
  if (count || size) saver_add(saver, cells);
  cells[4] = cell_integer(0);
  cells[5] = cell_integer(size);
  if (is_split) saver_add(saver, cells);
}

// What a row allocated and what it freed, from whichever of the two metrics the series has.
static bool split_row(Task *task, const Metric *in_use, const Metric *allocated, size_t row,
                      int64_t *gained, int64_t *lost) {
  int64_t net = in_use ? metric_value(in_use, row) : 0;
  *gained = allocated ? metric_value(allocated, row) : net > 0 ? net : 0;
  *lost = 0;
  return !in_use || !__builtin_sub_overflow(net, *gained, lost) || task_overflow(task);
}

static bool save_allocations(Saver *saver, const Series *series) {
  Task *task = &saver->call->task;
  const Metric *by_role[NOT_HEAP + 1] = {0};
  for (uint32_t i = series->first_metric; i < series->first_metric + series->metric_count; i++)
    if (!saver->profile->metrics.items[i].decimals)
      by_role[metric_heap_role(saver->profile, i)] = &saver->profile->metrics.items[i];
  if (!by_role[HEAP_SIZE] && !by_role[HEAP_COUNT] && !by_role[HEAP_ALLOC_SIZE] &&
      !by_role[HEAP_ALLOC_COUNT])
    return true;
  saver_start_table(saver, TABLE_ALLOCATION, "ts, upid, heap_name, callsite_id, count, size");
  for (size_t row = 0; row < series->count && task_tick(task, 1); row++) {
    int64_t count[2] = {0}, size[2] = {0};
    split_row(task, by_role[HEAP_COUNT], by_role[HEAP_ALLOC_COUNT], row, &count[0], &count[1]);
    split_row(task, by_role[HEAP_SIZE], by_role[HEAP_ALLOC_SIZE], row, &size[0], &size[1]);
    save_change(saver, series, row, count[0], size[0]);
    save_change(saver, series, row, count[1], size[1]);
  }
  return saver_finish_table(saver);
}

static bool save_metrics(Saver *saver, const Layout *layout, uint32_t index) {
  const Profile *profile = saver->profile;
  const Series *series = layout->series;
  int stored = 0;
  for (uint32_t i = series->first_metric; i < series->first_metric + series->metric_count; i++) {
    const Metric *metric = &profile->metrics.items[i];
    int value_index = series->is_heap || i == layout->only_counted ? -1 : stored++;
    call_execute(
        saver->call,
        "INSERT INTO \"%w\".flamegraph_metric(profile, position, series, name, unit, "
        "decimals, value_index, is_default) VALUES (%Q, %u, %u, %Q, %Q, %u, nullif(%d, -1), %d)",
        saver->schema, saver->name, i, index, pool_string(&profile->strings, metric->name),
        pool_string(&profile->strings, metric->unit), metric->decimals, value_index,
        i == profile->default_metric);
  }
  return task_ok(&saver->call->task);
}

bool save_series(Saver *saver, uint32_t index) {
  Layout layout = lay_out(saver->profile, index);
  int64_t first_id = saver->ranges[layout.table].last + 1;
  return (layout.series->is_heap || save_samples(saver, &layout)) &&
         save_allocations(saver, layout.series) && save_metrics(saver, &layout, index) &&
         call_execute(saver->call,
                      "INSERT INTO \"%w\".flamegraph_series(profile, series, table_name, first_id, "
                      "last_id, is_timed) VALUES (%Q, %u, %Q, %lld, %lld, %d)",
                      saver->schema, saver->name, index, table_name(layout.table), first_id,
                      saver->ranges[layout.table].last, layout.series->is_timed);
}
