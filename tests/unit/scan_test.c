#include "base/scan.h"

#include "harness.h"

// Each text has a block of its own size, so that a sanitizer sees any byte that is read beside it.
static void check_places(Task *task, size_t size, uint32_t rarity, uint32_t *state) {
  char *bytes = NEW_UNSET(task, char, size);
  for (size_t i = 0; i < size; i++) bytes[i] = random_below(state, rarity) ? '\xbb' : ';';
  Indices chosen = {0}, plain = {0};
  ck_assert(scan_find_all(task, (Text){bytes, size}, ';', &chosen));
  ck_assert(scan_find_all_plainly(task, (Text){bytes, size}, ';', &plain));
  size_t count = 0, right = 0;
  for (uint32_t i = 0; i < size; i++) {
    if (bytes[i] != ';') continue;
    right += count < chosen.count && count < plain.count && chosen.items[count] == i &&
             plain.items[count] == i;
    count++;
  }
  ck_assert_uint_eq(right, count);
  ck_assert_uint_eq(chosen.count, count);
  ck_assert_uint_eq(plain.count, count);
  VECTOR_FREE(&chosen);
  VECTOR_FREE(&plain);
  memory_free(bytes);
}

START_TEST(both_versions_find_every_place) {
  static const uint32_t RARITIES[] = {1, 2, 20, 500};
  Task task = {0};
  uint32_t state = 1;
  for (size_t i = 0; i < COUNT_OF(RARITIES); i++) {
    for (size_t size = 0; size < 200; size++) check_places(&task, size, RARITIES[i], &state);
    for (size_t size = 8120; size < 8270; size++) check_places(&task, size, RARITIES[i], &state);
  }
}
END_TEST

START_TEST(both_versions_find_the_first_difference) {
  enum { LONGER_BY = 5 };
  Task task = {0};
  for (size_t size = 0; size < 200; size++) {
    char *a = NEW(&task, char, size), *b = NEW(&task, char, size + LONGER_BY);
    for (size_t same = size + 1; same-- > 0;) {
      b[same] = '\x80';
      Text shorter = {a, size}, longer = {b, size + LONGER_BY};
      ck_assert_uint_eq(scan_shared_prefix(shorter, longer), same);
      ck_assert_uint_eq(scan_shared_prefix(longer, shorter), same);
      ck_assert_uint_eq(scan_shared_prefix_plainly(shorter, longer), same);
      ck_assert_uint_eq(scan_shared_prefix_plainly(longer, shorter), same);
    }
    memory_free(a);
    memory_free(b);
  }
}
END_TEST

START_TEST(broken_utf8_is_found_at_any_place) {
  char bytes[200];
  for (size_t place = 0; place + 2 < sizeof bytes; place++) {
    memset(bytes, 'a', sizeof bytes);
    bytes[place] = '\xc3';
    ck_assert_uint_eq(text_valid_size((Text){bytes, sizeof bytes}), place);
    bytes[place + 1] = '\xa9';
    ck_assert_uint_eq(text_valid_size((Text){bytes, sizeof bytes}), sizeof bytes);
    bytes[sizeof bytes - 1] = '\xa9';
    ck_assert_uint_eq(text_valid_size((Text){bytes, sizeof bytes}), sizeof bytes - 1);
  }
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, both_versions_find_every_place);
  tcase_add_test(tests, both_versions_find_the_first_difference);
  tcase_add_test(tests, broken_utf8_is_found_at_any_place);
}
