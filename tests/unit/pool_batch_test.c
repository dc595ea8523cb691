#include "base/pool.h"
#include "harness.h"

// Batches of every size, with repeats inside a batch, empty texts and missing ones.
START_TEST(batches_give_the_ids_of_single_calls) {
  static const char LETTERS[] = "abaabbbabbaaabababbbbaabaaaabbabaabbbaababbbbbaaaaabbaabababbabbb";
  Task task = {0};
  Pool batched = {0}, single = {0};
  Text texts[100] = {0};
  StringId found[COUNT_OF(texts)], ids[COUNT_OF(texts)];
  uint32_t state = 1;
  for (size_t count = 0; count <= COUNT_OF(texts); count++) {
    for (size_t i = 0; i < count; i++) {
      state = state * 1664525 + 1013904223;
      texts[i] = state >> 28 ? (Text){LETTERS + (state >> 8 & 31), state >> 16 & 31} : (Text){0};
    }
    pool_find_all(&batched, texts, count, found);
    for (size_t i = 0; i < count; i++) ck_assert_uint_eq(found[i], pool_find(&single, texts[i]));
    ck_assert(pool_intern_all(&task, &batched, texts, count, ids));
    for (size_t i = 0; i < count; i++)
      ck_assert_uint_eq(ids[i], pool_intern(&task, &single, texts[i]));
  }
  pool_free(&batched);
  pool_free(&single);
}
END_TEST

void add_tests(TCase *tests) { tcase_add_test(tests, batches_give_the_ids_of_single_calls); }
