#include "harness.h"
#include "symbols/demangle.h"
#include "symbols/signature.h"

// `expected` is NULL for a name that must be declined.
static void expect_in_any_build(const char *name, const char *expected) {
  Task task = {0};
  Buffer out = {.task = &task};
  buffer_append_char(&out, '>');
  ck_assert_int_eq(demangle_append(&out, text_of(name)), expected != NULL);
  ck_assert_str_eq(buffer_string(&out) + 1, expected ? expected : "");
  buffer_free(&out);
}

static void expect(const char *name, const char *expected) {
  expect_in_any_build(name, WITH_LIBIBERTY ? expected : NULL);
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

START_TEST(keeps_a_module_and_an_offset) {
  expect("shop`_RNvNtCs1234_4shop4cart5total", "shop`shop::cart::total");
  expect("libc++.so.1`_ZN3foo3barEv+0x1c", "libc++.so.1`foo::bar+0x1c");
  expect("app.exe!_ZN3foo3barEv", "app.exe!foo::bar");
  const char *others[] = {"shop`main", "shop`", "`", "A::operator!", "shop`_Zebra"};
  for (size_t i = 0; i < COUNT_OF(others); i++) expect(others[i], NULL);
}

START_TEST(finishes_rust_names) {
  const char *names[][2] = {
      {"shop::main::h0011223344556677", "shop::main"},
      {"_$LT$$RF$a..B$u20$as$u20$c..D$GT$::fmt::h8899aabbccddeeff", "<&a::B as c::D>::fmt"},
      {"a::_$u7b$$u7b$closure$u7d$$u7d$::h8899aabbccddeeff.llvm.12", "a::{{closure}}"},
      {"a::drop$LT$$LP$$BP$u8$C$u8$RP$$GT$::h8899aabbccddeeff (a.rs)", "a::drop<(*u8,u8)> (a.rs)"},
      {"a..so`_$LT$T$GT$::f::h8899aabbccddeeff_[i]", "a..so`<T>::f_[i]"},
      {"<a::B as c::D>::fmt::h8899aabbccddeeff", "<a::B as c::D>::fmt"},
      {"_$LT$a..B$GT$::f", "<a::B>::f"},
      {"a$u0$::_$::h8899aabbccddeeff", "a$u0$::$"},
      {"a::hash", NULL},
      {"a::h8899aabbccddeef", NULL},
      {"a::h8899aabbccddeeff0", NULL},
      {"a::h8899aabbccddeeff::b", NULL},
      {"::h8899aabbccddeeff", NULL},
      {"Outer$C$Inner::run", NULL},
      {"../a.py:f", NULL},
  };
  for (size_t i = 0; i < COUNT_OF(names); i++) expect_in_any_build(names[i][0], names[i][1]);
}

START_TEST(takes_the_name_from_a_signature) {
  const char *names[][2] = {
      {"A::f(int, void (*)(char)) const &", "A::f"},
      {"work() [clone .isra.0] [clone .cold]", "work"},
      {"(anonymous namespace)::f[abi:cxx11](int)", "(anonymous namespace)::f[abi:cxx11]"},
      {"std::pair<int, int> const* ns::f<A<int> >(A<int>)", "ns::f<A<int> >"},
      {"std::enable_if<((1)>(2)), void>::type f<1>()", "f<1>"},
      {"A& operator<< <int>(A&, int)", "operator<< <int>"},
      {"bool operator><int>(A, A)", "operator><int>"},
      {"A::operator->() const", "A::operator->"},
      {"void* A::operator new<int>(unsigned long, int)", "A::operator new<int>"},
      {"A::operator void (A::*)()() const", "A::operator void (A::*)()"},
      {"auto A::f() const::{lambda(auto:1)#1}::operator()<int>(int) const",
       "A::f() const::{lambda(auto:1)#1}::operator()<int>"},
      {"f(int)::{lambda()#1}::operator()() const", "f(int)::{lambda()#1}::operator()"},
      {"non-virtual thunk to A::f(int)", NULL},
      {"A::operator()", NULL},
      {"(below main)", NULL},
      {"main (a.c)", NULL},
      {"drop_in_place<(A, B)>", NULL},
      {"f)", NULL},
      {"", NULL},
  };
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    Text name = signature_name(text_of(names[i][0]));
    ck_assert_msg(text_equals(name, text_of(names[i][names[i][1] != NULL])), "%s gives %.*s",
                  names[i][0], TEXT_SHOWN(name));
  }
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
  tcase_add_test(tests, keeps_a_module_and_an_offset);
  tcase_add_test(tests, finishes_rust_names);
  tcase_add_test(tests, takes_the_name_from_a_signature);
  tcase_add_test(tests, declines_other_names);
  tcase_add_test(tests, declines_costly_names);
}
