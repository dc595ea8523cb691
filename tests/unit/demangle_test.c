#include "harness.h"
#include "symbols/demangle.h"

// `expected` is NULL for a name that must be declined.
static void expect(const char *name, const char *expected) {
  Task task = {0};
  Buffer out = {.task = &task};
  buffer_append_char(&out, '>');
  if (!WITH_LIBIBERTY) expected = NULL;
  ck_assert_int_eq(demangle_append(&out, text_of(name)), expected != NULL);
  ck_assert_str_eq(buffer_string(&out) + 1, expected ? expected : "");
  buffer_free(&out);
}

START_TEST(spells_names_as_perf_does) {
  expect("_ZN3foo3barEiPKc", "foo::bar");
  expect("__ZN3foo3barEv", "foo::bar");
  expect("_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back");
  expect("_Z4workv.cold", "work");
  expect("_Znwm@plt", "operator new@plt");
  expect("_Z1fIJiiEEvDpT_", "f<int, int>");
  expect("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
  expect("_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.12",
         "std::rt::lang_start::{{closure}}");
  expect("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
}

START_TEST(declines_other_names) {
  const char *names[] = {"", "_", "__Z", "main", "_start", "_Z", "_Zebra", "_Run", "_RNvC1a", "i"};
  for (size_t i = 0; i < COUNT_OF(names); i++) expect(names[i], NULL);
}

// Each level holds the one within it twice.
static void expect_doubling_declined(const char *start) {
  enum { LEVELS = 60 };
  const char *digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  Task task = {0};
  Buffer name = {.task = &task};
  buffer_append_string(&name, start);
  for (int i = 0; i < LEVELS; i++) buffer_append_string(&name, "1AI");
  buffer_append_string(&name, "1B");
  for (int i = LEVELS; i < 2 * LEVELS; i++)
    buffer_printf(&name, "S%c%c_E", digits[i / 36], digits[i % 36]);
  buffer_append_string(&name, "Evv");
  expect(buffer_string(&name), NULL);
  buffer_free(&name);
}

START_TEST(declines_costly_names) {
  expect_doubling_declined("_Z1fI");
  expect_doubling_declined("_Z1fIDp");
  expect("_RINvC1a1fFGzzzzzzzzz_EuE", NULL);
  static char deep[100000] = "_Z1fI";
  memset(deep + 5, 'P', sizeof deep - 6);
  expect(deep, NULL);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, spells_names_as_perf_does);
  tcase_add_test(tests, declines_other_names);
  tcase_add_test(tests, declines_costly_names);
}
