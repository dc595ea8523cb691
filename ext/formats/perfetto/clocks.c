#include "formats/perfetto/clocks.h"

#include "base/sort.h"
#include "io/protobuf.h"

enum { FIRST_SEQUENCE_CLOCK = 64, LAST_SEQUENCE_CLOCK = 127, MOST_HOPS = 8 };
enum { SNAPSHOT_CLOCK = 1, SNAPSHOT_PRIMARY };
enum { CLOCK_ID = 1, CLOCK_TIMESTAMP, CLOCK_IS_INCREMENTAL, CLOCK_UNIT_NS, CLOCK_FIELDS };

static uint32_t primary_id(const Clocks *clocks) {
  return clocks->primary_id ? clocks->primary_id : BOOTTIME_CLOCK;
}

static uint32_t clock_row(Task *task, Clocks *clocks, ClockScope scope, uint32_t id) {
  bool is_local = id >= FIRST_SEQUENCE_CLOCK && id <= LAST_SEQUENCE_CLOCK;
  uint32_t fresh = (uint32_t)clocks->clocks.count;
  if (!VECTOR_RESERVE(task, &clocks->clocks, clocks->clocks.count + 1)) return NONE;
  uint32_t row = int_map_intern(task, &clocks->rows,
                                int_map_pair(is_local ? scope.sequence : scope.machine, id), fresh);
  if (row == fresh)
    clocks->clocks.items[clocks->clocks.count++] = (Clock){.id = id, .unit_ns = 1, .target = NONE};
  return row;
}

// Times are unsigned in a trace, and wrap around; ours are signed, and the lowest means none.
static int64_t signed_ns(uint64_t ns) { return (int64_t)ns == INT64_MIN ? INT64_MAX : (int64_t)ns; }

// MOST_HOPS if the clock does not lead to the primary one.
static unsigned hops_to_primary(const Clocks *clocks, uint32_t row) {
  for (unsigned hops = 0; hops < MOST_HOPS && row != NONE; hops++) {
    if (clocks->clocks.items[row].id == primary_id(clocks)) return hops;
    row = clocks->clocks.items[row].target;
  }
  return MOST_HOPS;
}

static bool is_better_target(const Clocks *clocks, uint32_t row, uint32_t other) {
  unsigned hops = hops_to_primary(clocks, row), other_hops = hops_to_primary(clocks, other);
  return hops != other_hops ? hops < other_hops
                            : clocks->clocks.items[row].id < clocks->clocks.items[other].id;
}

static bool link_clock(Task *task, Clocks *clocks, uint32_t row, uint32_t target) {
  Clock *clock = &clocks->clocks.items[row];
  unsigned hops = hops_to_primary(clocks, row);
  if (clock->target != target && hops < MOST_HOPS && hops <= hops_to_primary(clocks, target) + 1)
    return true;
  int64_t now = signed_ns(clock->last_ns);
  // A clock that was set back starts over.
  if (clock->target != target || now < clock->times.items[clock->times.count - 1])
    clock->times.count = clock->target_times.count = 0;
  clock->target = target;
  return VECTOR_PUSH(task, &clock->times, now) &&
         VECTOR_PUSH(task, &clock->target_times, signed_ns(clocks->clocks.items[target].last_ns));
}

bool clocks_add_snapshot(Task *task, Clocks *clocks, ClockScope scope, Text message) {
  Indices rows = {0};
  clocks->has_snapshots = true;
  for (ProtoField field; proto_next(task, &message, &field);) {
    if (field.tag == VARINT_TAG(SNAPSHOT_PRIMARY) && !clocks->primary_id)
      clocks->primary_id = (uint32_t)field.value;
    uint64_t reading[CLOCK_FIELDS];
    if (field.tag != BYTES_TAG(SNAPSHOT_CLOCK) ||
        !proto_read_numbers(task, field.bytes, reading, CLOCK_FIELDS))
      continue;
    uint32_t row = clock_row(task, clocks, scope, (uint32_t)reading[CLOCK_ID]);
    if (row == NONE || !VECTOR_PUSH(task, &rows, row)) break;
    Clock *clock = &clocks->clocks.items[row];
    clock->is_incremental = reading[CLOCK_IS_INCREMENTAL];
    clock->unit_ns = reading[CLOCK_UNIT_NS] ? reading[CLOCK_UNIT_NS] : 1;
    clock->last_ns = reading[CLOCK_TIMESTAMP] * clock->unit_ns;
  }
  uint32_t target = NONE;
  for (size_t i = 0; i < rows.count; i++)
    if (!i || is_better_target(clocks, rows.items[i], target)) target = rows.items[i];
  for (size_t i = 0; i < rows.count && task_ok(task); i++)
    if (rows.items[i] != target) link_clock(task, clocks, rows.items[i], target);
  memory_free(rows.items);
  return task_ok(task);
}

// ---- Other machines. Each exchange reads the clocks there and then here, and two exchanges in a
// row make two round trips.

enum { SYNCED_CLOCKS = 16, SYNC_EXCHANGE = 1, EXCHANGE_THERE = 2, EXCHANGE_HERE, EXCHANGE_FIELDS };
#define LONGEST_ROUND_NS 30000000000U

// By clock id; 0 for one that was not read.
typedef struct {
  uint64_t there[SYNCED_CLOCKS], here[SYNCED_CLOCKS];
} Exchange;

// The mean is `first` plus that of the differences from it, which are small.
typedef struct {
  uint64_t first, differences;
  int64_t count;
} Estimates;

static void read_snapshot(Task *task, Text message, uint64_t *times) {
  uint64_t reading[CLOCK_FIELDS];
  for (ProtoField field; proto_next(task, &message, &field);)
    if (field.tag == BYTES_TAG(SNAPSHOT_CLOCK) &&
        proto_read_numbers(task, field.bytes, reading, CLOCK_FIELDS) &&
        reading[CLOCK_ID] < SYNCED_CLOCKS)
      times[reading[CLOCK_ID]] = reading[CLOCK_TIMESTAMP];
}

static void add_estimate(Estimates *estimates, uint64_t ahead_ns) {
  if (!estimates->count++) estimates->first = ahead_ns;
  estimates->differences += ahead_ns - estimates->first;
}

static void add_round(Estimates *estimates, const Exchange *a, const Exchange *b) {
  if (b->there[BOOTTIME_CLOCK] - a->there[BOOTTIME_CLOCK] >= LONGEST_ROUND_NS) return;
  for (size_t id = 0; id < SYNCED_CLOCKS; id++) {
    if (!a->there[id] || !a->here[id] || !b->there[id] || !b->here[id]) continue;
    add_estimate(&estimates[id], (a->there[id] + b->there[id]) / 2 - a->here[id]);
    add_estimate(&estimates[id], b->there[id] - (a->here[id] + b->here[id]) / 2);
  }
}

bool clocks_add_sync(Task *task, Clocks *clocks, ClockScope scope, Text message) {
  Estimates estimates[SYNCED_CLOCKS] = {0};
  Exchange last = {0};
  // The first stands, as samples may have been moved by it already.
  if (!clocks_await_sync(clocks, scope.machine)) return true;
  for (ProtoField field, parts[EXCHANGE_FIELDS]; proto_next(task, &message, &field);) {
    if (field.tag != BYTES_TAG(SYNC_EXCHANGE) ||
        !proto_read_fields(task, field.bytes, parts, EXCHANGE_FIELDS))
      continue;
    Exchange exchange = {0};
    read_snapshot(task, parts[EXCHANGE_THERE].bytes, exchange.there);
    read_snapshot(task, parts[EXCHANGE_HERE].bytes, exchange.here);
    clocks_add_snapshot(task, clocks, scope, parts[EXCHANGE_THERE].bytes);
    add_round(estimates, &last, &exchange);
    last = exchange;
  }
  for (uint32_t id = 0; id < SYNCED_CLOCKS && task_ok(task); id++) {
    Estimates found = estimates[id];
    uint32_t row = found.count ? clock_row(task, clocks, scope, id) : NONE;
    if (row == NONE) continue;
    clocks->clocks.items[row].ahead_ns =
        found.first + (uint64_t)((int64_t)found.differences / found.count);
    int_map_set(task, &clocks->synced_machines, scope.machine, 1);
  }
  return task_ok(task);
}

// ---- Time stamps.

Moment clocks_read(Task *task, Clocks *clocks, ClockScope scope, uint32_t id, uint64_t stamp) {
  if (id == TRACE_CLOCK && scope.machine) id = primary_id(clocks);
  uint32_t row = id == TRACE_CLOCK ? NONE : clock_row(task, clocks, scope, id);
  if (row == NONE) return (Moment){signed_ns(stamp), NONE};
  Clock *clock = &clocks->clocks.items[row];
  clock->last_ns = stamp * clock->unit_ns + (clock->is_incremental ? clock->last_ns : 0);
  return (Moment){signed_ns(clock->last_ns), row};
}

bool clocks_convert(const Clocks *clocks, Moment moment, int64_t *ns) {
  for (unsigned hops = 0; moment.clock != NONE; hops++) {
    const Clock *clock = &clocks->clocks.items[moment.clock];
    if (clock->id == primary_id(clocks)) {
      moment.ns = signed_ns((uint64_t)moment.ns - clock->ahead_ns);
      break;
    }
    if (clock->target == NONE || hops == MOST_HOPS) return false;
    // The last snapshot at or before the moment, or else the first.
    size_t at = numbers_lower_bound(clock->times.items, clock->times.count, moment.ns);
    if (at && (at == clock->times.count || clock->times.items[at] > moment.ns)) at--;
    moment.ns = signed_ns((uint64_t)moment.ns - (uint64_t)clock->times.items[at] +
                          (uint64_t)clock->target_times.items[at]);
    moment.clock = clock->target;
  }
  *ns = moment.ns;
  return true;
}

void clocks_free(Clocks *clocks) {
  for (size_t i = 0; i < clocks->clocks.count; i++) {
    memory_free(clocks->clocks.items[i].times.items);
    memory_free(clocks->clocks.items[i].target_times.items);
  }
  memory_free(clocks->clocks.items);
  int_map_free(&clocks->rows);
  int_map_free(&clocks->synced_machines);
}
