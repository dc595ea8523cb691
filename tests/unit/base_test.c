#include "base/buffer.h"
#include "base/pool.h"
#include "base/sort.h"
#include "base/trie.h"
#include "harness.h"
#include "model/hierarchy.h"

static uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state ^ *state >> 29;
}

static const struct {
  const char *text;
  int64_t digits;
  unsigned decimals;
} DECIMALS[] = {{"12", 12, 0},     {"-1.250", -125, 2},
                {".5", 5, 1},      {"1e3", 1000, 0},
                {"2.5E-3", 25, 4}, {"0.0000000015", 2, 9},
                {"1e-30", 1, 10},  {"0.0e-30", 0, 0},
                {"3.", 3, 0},      {"-9223372036854775808", INT64_MIN, 0}};

START_TEST(decimals_are_read_exactly) {
  int64_t digits = 0;
  unsigned decimals = 0;
  ck_assert(text_to_decimal(text_of(DECIMALS[_i].text), &digits, &decimals));
  ck_assert_int_eq(digits, DECIMALS[_i].digits);
  ck_assert_uint_eq(decimals, DECIMALS[_i].decimals);
}
END_TEST

static const char *const NOT_NUMBERS[] = {
    "", "-", ".", "1e", "1,5", "0x10", "9223372036854775808", "1e19"};

START_TEST(other_texts_are_no_numbers) {
  ck_assert(!text_to_decimal(text_of(NOT_NUMBERS[_i]), &(int64_t){0}, &(unsigned){0}));
  ck_assert(!text_to_integer(text_of(NOT_NUMBERS[_i]), &(int64_t){0}));
}
END_TEST

START_TEST(output_stays_text) {
  Task task = {0};
  Buffer out = {.task = &task};
  buffer_append_json(&out, TEXT("a\"\n\xc3\xa9\xed\xa0\x80"));
  buffer_append_printable(&out, TEXT("\x1b[0m\xc2\x9b"));
  buffer_append_decimal(&out, -50, 3);
  ck_assert_str_eq(buffer_string(&out), "\"a\\\"\\u000aé���\"�[0m�-0.05");
  buffer_free(&out);
}
END_TEST

START_TEST(the_first_error_is_kept) {
  Task task = {0};
  int64_t sum = INT64_MAX;
  ck_assert(!task_add(&task, &sum, 1));
  task_fail(&task, "later");
  task_locate(&task, "line %d", 3);
  ck_assert_str_eq(task.message, "line 3: a sum overflows 64 bits");
}
END_TEST

START_TEST(a_pool_numbers_each_text_once) {
  Task task = {0};
  Pool pool = {0};
  for (int round = 0; round < 2; round++)
    for (uint32_t i = 0; i < 5000; i++)
      ck_assert_uint_eq(pool_intern(&task, &pool, BYTES_OF(i)), i + 1);
  ck_assert_uint_eq(pool_find(&pool, TEXT("")), NO_STRING);
  ck_assert_uint_eq(pool_intern(&task, &pool, TEXT("")), 5001);
  ck_assert_uint_eq(pool_intern(&task, &pool, (Text){0}), NO_STRING);
  pool_free(&pool);
}
END_TEST

START_TEST(a_trie_agrees_with_a_linear_search) {
  Task task = {0};
  Trie trie = {0};
  uint64_t state = (uint64_t)_i;
  for (int step = 0; step < 2000; step++) {
    uint32_t parent = (uint32_t)(next_random(&state) % (trie.count / 4 + 1)) - 1;
    uint32_t key = (uint32_t)(next_random(&state) % 5), expected = 0;
    while (expected < trie.count && (trie.parent[expected] != parent || trie.key[expected] != key))
      expected++;
    ck_assert_uint_eq(trie_child(&task, &trie, parent, key), expected);
  }
  trie_free(&trie);
}
END_TEST

static int compare_keys(const void *context, uint32_t a, uint32_t b) {
  const int64_t *keys = context;
  return (keys[a] > keys[b]) - (keys[a] < keys[b]);
}

START_TEST(both_sorts_are_stable) {
  enum { COUNT = 1001 };
  Task task = {0};
  int64_t keys[COUNT];
  uint32_t compared[COUNT];
  uint64_t state = (uint64_t)_i;
  for (uint32_t i = 0; i < COUNT; i++) {
    keys[i] = (int64_t)next_random(&state) / ((int64_t)1 << (_i * 12));
    compared[i] = i;
  }
  uint32_t *order = sort_by_key(&task, keys, COUNT);
  ck_assert(order && sort_indices(&task, compared, COUNT, compare_keys, keys));
  ck_assert_mem_eq(order, compared, sizeof compared);
  for (size_t i = 1; i < COUNT; i++)
    ck_assert(keys[order[i - 1]] < keys[order[i]] ||
              (keys[order[i - 1]] == keys[order[i]] && order[i - 1] < order[i]));
  memory_free(order);
}
END_TEST

START_TEST(millions_of_keys_are_sorted_stably) {
  enum { MANY = 1200000 };
  Task task = {0};
  int64_t *keys = NEW_UNSET(&task, int64_t, MANY);
  ck_assert(keys);
  uint64_t state = 1;
  for (size_t i = 0; i < MANY; i++)
    keys[i] = i % 3 == 2 ? keys[i / 2] : (int64_t)next_random(&state) / ((int64_t)1 << (_i * 13));
  uint32_t *order = sort_by_key(&task, keys, MANY);
  ck_assert(order);
  size_t in_order = 1;
  for (size_t i = 1; i < MANY; i++)
    in_order += keys[order[i - 1]] < keys[order[i]] ||
                (keys[order[i - 1]] == keys[order[i]] && order[i - 1] < order[i]);
  ck_assert_uint_eq(in_order, MANY);
  memory_free(order);
  memory_free(keys);
}
END_TEST

START_TEST(ancestors_move_ahead_of_their_first_descendant) {
  Task task = {0};
  IdIndex ids = {0};
  for (int64_t id = 10; id <= 40; id += 10) id_index_add(&task, &ids, id);
  Hierarchy hierarchy;
  ck_assert(parents_first(&task, &ids, (int64_t[]){NO_NUMBER, 40, 10, 30}, &hierarchy));
  ck_assert_mem_eq(hierarchy.order, ((uint32_t[]){0, 2, 3, 1}), 4 * sizeof(uint32_t));
  ck_assert_mem_eq(hierarchy.parent, ((uint32_t[]){NONE, 0, 1, 2}), 4 * sizeof(uint32_t));
  hierarchy_free(&hierarchy);
  id_index_free(&ids);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, decimals_are_read_exactly, 0, COUNT_OF(DECIMALS));
  tcase_add_loop_test(tests, other_texts_are_no_numbers, 0, COUNT_OF(NOT_NUMBERS));
  tcase_add_test(tests, output_stays_text);
  tcase_add_test(tests, the_first_error_is_kept);
  tcase_add_test(tests, a_pool_numbers_each_text_once);
  tcase_add_loop_test(tests, a_trie_agrees_with_a_linear_search, 0, 3);
  tcase_add_loop_test(tests, both_sorts_are_stable, 0, 6);
  tcase_add_loop_test(tests, millions_of_keys_are_sorted_stably, 0, 3);
  tcase_add_test(tests, ancestors_move_ahead_of_their_first_descendant);
}
