// What looks many things up at once, against the same thing done one at a time.
#include "base/memo.h"
#include "base/pool.h"
#include "base/trie.h"
#include "harness.h"

// The texts differ in their size and in one byte, so many have the same quick hash.
START_TEST(a_memo_agrees_with_a_pool) {
  enum { MOST_TEXTS = 100, LONGEST = 150 };
  Task task = {0};
  Memo memo = {0};
  Pool pool = {0};
  char bytes[MOST_TEXTS][LONGEST];
  Text texts[MOST_TEXTS];
  uint32_t numbers[MOST_TEXTS], state = 1;
  for (size_t round = 0; round < 600; round++) {
    size_t count = random_below(&state, MOST_TEXTS + 1);
    memset(bytes, 'a', sizeof bytes);
    for (size_t i = 0; i < count; i++) {
      bytes[i][random_below(&state, LONGEST)] = 'b';
      texts[i] = (Text){bytes[i], random_below(&state, LONGEST + 1)};
    }
    memo_find_all(&memo, texts, count, numbers);
    for (size_t i = 0; i < count; i++) {
      StringId id = pool_find(&pool, texts[i]);
      ck_assert_uint_eq(numbers[i], id ? id : NONE);
    }
    for (size_t i = 0; i < count; i++) {
      if (memo_find(&memo, texts[i]) == NONE)
        ck_assert(memo_add(&task, &memo, texts[i], pool_intern(&task, &pool, texts[i])));
    }
    ck_assert_uint_eq(memo.count, pool.entries.count);
  }
  memo_free(&memo);
  pool_free(&pool);
}
END_TEST

START_TEST(paths_give_the_nodes_of_single_steps) {
  enum { MOST_PATHS = 150, DEEPEST = 12 };
  Task task = {0};
  Trie together = {0}, by_path = {0}, by_step = {0};
  uint32_t keys[MOST_PATHS * DEEPEST] = {0}, ends[MOST_PATHS] = {0}, leaves[MOST_PATHS], state = 1;
  for (size_t count = 0; count <= MOST_PATHS; count += 5) {
    for (uint32_t i = 0, end = 0; i < count; ends[i++] = end)
      for (uint32_t depth = random_below(&state, DEEPEST + 1); depth--;)
        keys[end++] = random_below(&state, 3);
    ck_assert(trie_add_paths(&task, &together, keys, ends, count, leaves));
    for (uint32_t i = 0, start = 0; i < count; start = ends[i++]) {
      uint32_t nodes[DEEPEST], node = NONE, depth = ends[i] - start, half = depth / 2;
      ck_assert(trie_add_below(&task, &by_path, NONE, keys + start, half, nodes));
      ck_assert(trie_add_below(&task, &by_path, half ? nodes[half - 1] : NONE, keys + start + half,
                               depth - half, nodes + half));
      for (uint32_t level = 0; level < depth; level++) {
        node = trie_child(&task, &by_step, node, keys[start + level]);
        ck_assert_uint_eq(nodes[level], node);
      }
      ck_assert_uint_eq(leaves[i], node);
    }
  }
  Trie *tries[] = {&together, &by_path};
  for (size_t i = 0; i < COUNT_OF(tries); i++) {
    ck_assert_uint_eq(tries[i]->count, by_step.count);
    ck_assert_mem_eq(tries[i]->parent, by_step.parent, by_step.count * sizeof(uint32_t));
    ck_assert_mem_eq(tries[i]->key, by_step.key, by_step.count * sizeof(uint32_t));
    trie_free(tries[i]);
  }
  trie_free(&by_step);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_memo_agrees_with_a_pool);
  tcase_add_test(tests, paths_give_the_nodes_of_single_steps);
}
