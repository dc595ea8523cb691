// Random profiles go through the pprof writer and reader, and are compared as text.
#include <inttypes.h>
#include <stdlib.h>

#include "formats/format.h"
#include "formats/writers.h"
#include "harness.h"
#include "io/decoders.h"
#include "io/protobuf.h"

enum { SEEDS = 120 };

// readers.h declares it weak, which would leave the reader out of this program.

typedef struct {
  Builder builder;
  uint64_t state;
} Maker;

static uint32_t below(Maker *maker, uint32_t limit) {
  maker->state = maker->state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(maker->state >> 33) % limit;
}

static StringId any_name(Maker *maker) {
  static const char *const NAMES[] = {NULL,  "main", "a;b",   "_ZN1a1bEv", "pid",
                                      "a=b", "12",   "bytes", "\xff\n",    "thread"};
  return builder_string(&maker->builder, text_of(NAMES[below(maker, COUNT_OF(NAMES))]));
}

static int64_t any_number(Maker *maker) { return below(maker, 4) ? below(maker, 3) : NO_NUMBER; }

static uint32_t any_frame(Maker *maker) {
  Builder *builder = &maker->builder;
  Mapping mapping = {.name = any_name(maker)};
  if (below(maker, 2))
    mapping =
        (Mapping){mapping.name, any_name(maker), 0xffff0000, 0xffffffff, below(maker, 2) << 12, 0};
  Symbol symbols[3];
  size_t count = below(maker, COUNT_OF(symbols) + 1);
  for (size_t i = 0; i < count; i++) {
    symbols[i] = (Symbol){.name = any_name(maker), .line = NO_NUMBER};
    symbols[i].source_file = any_name(maker);
    if (below(maker, 2)) symbols[i].line = 1 + below(maker, 300);
  }
  uint32_t library = builder_mapping(builder, mapping);
  uint64_t address = below(maker, 200);
  uint32_t frame = builder_frame(builder, any_name(maker), library, address, symbols, count);
  if (!below(maker, 8)) builder->profile->frames.items[frame].deobfuscated_name = any_name(maker);
  return frame;
}

static uint32_t any_origin(Maker *maker) {
  Builder *builder = &maker->builder;
  int64_t pid = any_number(maker), tid = any_number(maker), cpu = any_number(maker);
  uint32_t process = builder_process(builder, pid, any_name(maker));
  uint32_t thread = builder_thread(builder, process, tid, any_name(maker));
  Label labels[2];
  size_t count = 0;
  for (uint32_t tries = below(maker, 3); tries; tries--) {
    Label label = {.name = any_name(maker)};
    label.value = any_name(maker);
    if (!label.value) label.value = builder_string(builder, TEXT(""));
    if (label.name && (!count || labels[0].name != label.name)) labels[count++] = label;
  }
  return builder_origin(builder, thread, cpu, builder_labels(builder, labels, count));
}

static void add_series(Maker *maker, const uint32_t *origins, uint32_t origin_count) {
  Builder *builder = &maker->builder;
  Profile *profile = builder->profile;
  uint32_t series = builder_series(builder, below(maker, 2));
  int64_t values[3];
  for (uint32_t i = 0, count = 1 + below(maker, COUNT_OF(values)); i < count; i++) {
    char unit[] = {(char)('a' + profile->metrics.count), '\0'};
    uint32_t metric =
        builder_metric(builder, below(maker, 2) ? TEXT("x y/z") : TEXT("cpu"), text_of(unit));
    profile->metrics.items[metric].decimals = below(maker, 3) ? 0 : below(maker, 10);
  }
  for (uint32_t rows = below(maker, 200); rows && profile->callsites.count; rows--) {
    for (size_t i = 0; i < COUNT_OF(values); i++)
      values[i] = ((int64_t)below(maker, 7) - 2) * (below(maker, 9) ? 1 : INT64_C(1) << 50);
    uint32_t callsite = below(maker, (uint32_t)profile->callsites.count + 1) - 1;
    uint32_t origin = origins[below(maker, origin_count)];
    builder_sample(builder, series, below(maker, 100), callsite, origin, values);
  }
}

static Profile *any_profile(Task *task, uint64_t seed) {
  Maker maker = {.state = seed};
  Builder *builder = &maker.builder;
  ck_assert(builder_start(builder, task));
  Profile *profile = builder->profile;
  for (uint32_t left = seed % 20 ? below(&maker, 600) : 0; left; left--) {
    uint32_t nodes = (uint32_t)profile->callsites.count;
    uint32_t parent = NONE;
    if (nodes && below(&maker, 30)) parent = below(&maker, 3) ? nodes - 1 : below(&maker, nodes);
    bool repeats = nodes && below(&maker, 2);
    builder_callsite(builder, parent,
                     repeats ? below(&maker, (uint32_t)profile->frames.count) : any_frame(&maker));
  }
  uint32_t origins[6] = {0};
  for (size_t i = 1; i < COUNT_OF(origins); i++) origins[i] = any_origin(&maker);
  for (uint32_t left = 1 + below(&maker, 3); left; left--)
    add_series(&maker, origins, COUNT_OF(origins));
  profile->default_metric = below(&maker, (uint32_t)profile->metrics.count);
  profile->lost_samples = below(&maker, 3);
  profile->problem_count = below(&maker, 3);
  if (below(&maker, 2)) builder_metadata(builder, TEXT("a =b"), TEXT(" c\n=d "));
  if (below(&maker, 2)) builder_metadata(builder, TEXT("empty"), TEXT(""));
  profile = builder_finish(builder);
  builder_free(builder);
  ck_assert_ptr_nonnull(profile);
  return profile;
}

static void show_string(Buffer *out, const Profile *profile, StringId id) {
  buffer_printf(out, id ? "'%s' " : "none%s ", pool_string(&profile->strings, id));
}

static void show_stack(Buffer *out, const Profile *profile, uint32_t callsite) {
  for (; callsite != NONE; callsite = profile->callsites.parent[callsite]) {
    const Frame *frame = &profile->frames.items[profile->callsites.key[callsite]];
    Mapping mapping = profile->mappings.items[frame->mapping];
    buffer_printf(out, "| %" PRIx64 " in %" PRIx64 "-%" PRIx64 "+%" PRIx64 " ", frame->address,
                  mapping.start, mapping.end, mapping.file_offset);
    show_string(out, profile, mapping.name);
    show_string(out, profile, mapping.build_id);
    for (uint32_t i = 0; i < frame_function_count(frame); i++) {
      Symbol symbol = frame_function(profile, frame, i);
      show_string(out, profile, symbol.name);
      show_string(out, profile, symbol.source_file);
      buffer_append_integer(out, symbol.line);
    }
  }
}

static void show_origin(Buffer *out, const Profile *profile, Origin origin) {
  Thread thread = profile->threads.items[origin.thread];
  Process process = profile->processes.items[thread.process];
  buffer_printf(out, "%" PRId64 " %" PRId64 " ", process.pid, thread.tid);
  show_string(out, profile, process.name);
  show_string(out, profile, thread.name);
  for (size_t i = 0; i < profile_label_count(profile, origin.labels); i++) {
    show_string(out, profile, profile_label(profile, origin.labels, i).name);
    show_string(out, profile, profile_label(profile, origin.labels, i).value);
  }
}

// The sum for each description of a metric, origin and stack, by its id in `keys`.
typedef struct {
  Pool keys;
  Numbers sums;
} Ledger;

static void ledger_add(Task *task, Ledger *ledger, const Profile *profile, int64_t sign) {
  Buffer key = {.task = task};
  for (size_t m = 0; m < profile->metrics.count; m++) {
    const Metric *metric = &profile->metrics.items[m];
    const Series *series = &profile->series.items[metric->series];
    for (size_t row = 0; row < series->count; row++) {
      key.size = 0;
      buffer_printf(&key, "%zu: ", m);
      show_origin(&key, profile, profile->origins.items[series->origin[row]]);
      show_stack(&key, profile, series->callsite[row]);
      StringId id = pool_intern(task, &ledger->keys, buffer_text(&key));
      if (!id || (id > ledger->sums.count && !VECTOR_PUSH(task, &ledger->sums, 0))) abort();
      ledger->sums.items[id - 1] += sign * metric_value(metric, row);
    }
  }
  buffer_free(&key);
}

static Buffer show_header(Task *task, const Profile *profile) {
  Buffer out = {.task = task};
  buffer_printf(&out, "%u %" PRId64 " %" PRId64 " ", profile->default_metric, profile->lost_samples,
                profile->problem_count);
  for (size_t i = 0; i < profile->metrics.count; i++) {
    Metric metric = profile->metrics.items[i];
    buffer_printf(&out, "%u %u ", metric.series, metric.decimals);
    show_string(&out, profile, metric.name);
    show_string(&out, profile, metric.unit);
  }
  for (size_t i = 0; i < profile->metadata.count; i++) {
    show_string(&out, profile, profile->metadata.items[i].name);
    show_string(&out, profile, profile->metadata.items[i].value);
  }
  return out;
}

static Profile *read_bytes(Task *task, Text bytes, const Reduction *reduction) {
  ReadOptions options = {.format = PPROF_FORMAT.name, .reduction = reduction};
  Input *input = input_open_memory(task, bytes);
  Profile *profile = input ? format_read(input, &options) : NULL;
  input_close(input);
  return profile;
}

START_TEST(round_trip_keeps_all_but_time_and_cpu) {
  Task task = {0};
  Profile *before = any_profile(&task, (uint64_t)_i);
  Buffer blob = {.task = &task};
  ck_assert(pprof_write(before, &blob));
  Reduction summing = {.forget = FORGET_FOR_PPROF, .window = WHOLE_WINDOW};
  Profile *after = read_bytes(&task, buffer_text(&blob), _i % 2 ? &summing : NULL);
  ck_assert_msg(after, "%s", task.message);

  Buffer expected = show_header(&task, before), found = show_header(&task, after);
  ck_assert_str_eq(buffer_string(&found), buffer_string(&expected));
  Ledger ledger = {0};
  ledger_add(&task, &ledger, before, 1);
  ledger_add(&task, &ledger, after, -1);
  for (StringId id = 1; id <= ledger.sums.count; id++)
    if (ledger.sums.items[id - 1]) ck_abort_msg("%.2000s", pool_string(&ledger.keys, id));

  pool_free(&ledger.keys);
  memory_free(ledger.sums.items);
  buffer_free(&expected);
  buffer_free(&found);
  buffer_free(&blob);
  profile_free(before);
  profile_free(after);
}

START_TEST(a_blob_cut_anywhere_is_refused) {
  Task task = {0};
  Profile *profile = any_profile(&task, (uint64_t)_i * 20);
  Buffer blob = {.task = &task};
  ck_assert(pprof_write(profile, &blob));
  for (size_t size = 0; size < blob.size; size++) {
    Task cut = {0};
    ck_assert_ptr_null(read_bytes(&cut, (Text){blob.data, size}, NULL));
  }
  buffer_free(&blob);
  profile_free(profile);
}

START_TEST(varints_keep_every_width) {
  for (unsigned bits = 0; bits < 64; bits++) {
    for (uint64_t value = (UINT64_C(1) << bits) - 1, left = 2; left; left--, value++) {
      char bytes[MOST_VARINT_BYTES];
      Text encoded = {bytes, (size_t)(proto_encode_varint(bytes, value) - bytes)};
      Text cut = text_head(encoded, encoded.size - 1);
      uint64_t decoded = 0;
      ck_assert_uint_eq(proto_varint_size(value), encoded.size);
      ck_assert(!proto_take_varint(&cut, &decoded));
      ck_assert(proto_take_varint(&encoded, &decoded) && decoded == value && !encoded.size);
    }
  }
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, round_trip_keeps_all_but_time_and_cpu, 0, SEEDS);
  tcase_add_loop_test(tests, a_blob_cut_anywhere_is_refused, 0, 3);
  tcase_add_test(tests, varints_keep_every_width);
}
