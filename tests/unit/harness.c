#include "harness.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"

static atomic_long live_blocks;

void *host_realloc(void *block, size_t size) {
  if (!block) live_blocks++;
  return realloc(block, size);
}

void host_free(void *block) {
  if (block) live_blocks--;
  free(block);
}

static void expect_no_leak(void) { ck_assert_int_eq(live_blocks, 0); }

int main(int argc, char **argv) {
  (void)argc;
  Suite *suite = suite_create(argv[0]);
  TCase *tests = tcase_create("unit");
  tcase_add_checked_fixture(tests, NULL, expect_no_leak);
  tcase_set_timeout(tests, 120);
  add_tests(tests);
  suite_add_tcase(suite, tests);
  SRunner *runner = srunner_create(suite);
  srunner_run_all(runner, CK_NORMAL);
  int failures = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
