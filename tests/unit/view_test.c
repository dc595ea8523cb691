// What only profiles ask of the view engine: negative values, and the count of pruned nodes.
#include "view/view.h"

#include "harness.h"

// 0 ─ 1 ─ 3
//   │   └ 4
//   └ 2
static const uint32_t PARENTS[] = {NONE, 0, 0, 1, 1}, FRAMES[] = {0, 1, 2, 3, 4};
static const Forest FOREST = {
    .count = 5, .parent = PARENTS, .frame = FRAMES, .is_merged = true, .frame_count = 5};
static const Filters NO_FILTERS = {0};

static View build(const Amounts *values, size_t count, ViewSpec spec) {
  Task task = {0};
  View view;
  ck_assert_msg(view_build(&task, &FOREST, values, count, &NO_FILTERS, &spec, &view), "%s",
                task.message);
  return view;
}

START_TEST(values_that_cancel_stay_visible) {
  int64_t values[] = {0, 0, 15, 10, -10};
  View view = build(&(Amounts){.integers = values}, 1, (ViewSpec){0});
  const int64_t cumulative[] = {15, 0, 15, 10, -10}, widths[] = {35, 20, 15, 10, 10},
                starts[] = {0, 0, 20, 0, 10};
  ck_assert_uint_eq(view.count, 5);
  ck_assert_mem_eq(view.frame, FRAMES, sizeof FRAMES);
  ck_assert_mem_eq(view.columns[0].cumulative.integers, cumulative, sizeof cumulative);
  ck_assert_mem_eq(view.width.integers, widths, sizeof widths);
  ck_assert_mem_eq(view.x_start.integers, starts, sizeof starts);
  view_free(&view);
}
END_TEST

START_TEST(later_columns_that_cancel_stay_visible) {
  int64_t first[] = {1, 0, 0, 0, 0};
  double second[] = {0, 0, 0, 0.5, -0.5};
  View view = build((Amounts[]){{.integers = first}, {.reals = second}}, 2, (ViewSpec){0});
  ck_assert_uint_eq(view.count, 4);
  ck_assert_double_eq(view.columns[1].self.reals[3], -0.5);
  view_free(&view);
}
END_TEST

START_TEST(pruning_goes_by_magnitude_and_is_counted) {
  double values[] = {0, 0, 1, 2, -7};
  Amounts amounts = {.reals = values};
  View view = build(&amounts, 1, (ViewSpec){.kind = VIEW_BOTTOM_UP, .min_pct = 20, .max_depth = 2});
  const uint32_t frames[] = {4, 3, 1, 1};
  ck_assert_uint_eq(view.count, 4);
  ck_assert_uint_eq(view.pruned, 4);
  ck_assert_mem_eq(view.frame, frames, sizeof frames);
  ck_assert_double_eq(view.columns[0].self.reals[0], -7);
  ck_assert_double_eq(view.x_start.reals[3], 7);
  view_free(&view);
}
END_TEST

START_TEST(a_width_that_overflows_is_an_error) {
  int64_t values[][5] = {{INT64_MIN}, {INT64_MAX, -1}};
  Task task = {0};
  View view;
  ck_assert(!view_build(&task, &FOREST, &(Amounts){.integers = values[_i]}, 1, &NO_FILTERS,
                        &(ViewSpec){0}, &view));
  ck_assert_ptr_nonnull(strstr(task.message, "overflows"));
  view_free(&view);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, values_that_cancel_stay_visible);
  tcase_add_test(tests, later_columns_that_cancel_stay_visible);
  tcase_add_test(tests, pruning_goes_by_magnitude_and_is_counted);
  tcase_add_loop_test(tests, a_width_that_overflows_is_an_error, 0, 2);
}
