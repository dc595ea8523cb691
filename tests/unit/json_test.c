#include "io/json.h"

#include "base/bounds.h"
#include "harness.h"
#include "io/decoders.h"

// Every value of the input, as "key=text " or "key=[ ", or else the error.
static void walk(Text text, unsigned workers, Buffer *out) {
  Task task = {.workers = workers};
  Input *input = input_open_memory(&task, text);
  Json json;
  ck_assert(json_open(&json, input));
  JsonScope scope = JSON_DOCUMENTS;
  for (bool has_value; (has_value = json_next(&json, scope)) || (scope && task_ok(&task));) {
    scope = json.depth;
    if (!has_value) continue;
    buffer_append(out, json.key);
    buffer_append_char(out, '=');
    buffer_append(out, json.type >= JSON_OBJECT ? TEXT("[") : json.text);
    buffer_append_char(out, ' ');
  }
  if (!task_ok(&task)) buffer_append_string(out, task.message);
  json_close(&json);
  input_close(input);
}

static void expect_walk(Text text, const char *expected) {
  for (unsigned workers = 1; workers <= 2; workers++) {
    Task task = {0};
    Buffer out = {.task = &task};
    walk(text, workers, &out);
    ck_assert_str_eq(buffer_string(&out), expected);
    buffer_free(&out);
  }
}

#define FFFD "\xef\xbf\xbd"

static const char *const CASES[][2] = {
    {"{\"key\":[1,-2.5e3,\"text\"]}", "=[ key=[ key=1 key=-2.5e3 key=text "},
    {"[\"a\\ud83d\\ude00\\n\\u00e9\"]", "=[ =a\xf0\x9f\x98\x80\n\xc3\xa9 "},
    {"[\"\\ud800x\",\"\\uDC00\",\"\\ud800\\u0041\"]", "=[ =" FFFD "x =" FFFD " =" FFFD "A "},
    {"[\"\\ud800\\\\u\",\"\\ud800\\\\x\"]", "=[ =" FFFD "\\u =" FFFD "\\x "},
    {"[\"\\ud800\\ud83d\\ude00\",\"\\\\ud800\"]", "=[ =" FFFD "\xf0\x9f\x98\x80 =\\ud800 "},
    {"[\"\xff\xc3\"]", "=[ =\xff\xc3 "},
    {"{\"a\":[[1,],{\"b\":2,},\r\n],}[3]", "=[ a=[ a=[ a=1 a=[ b=2 b=[ b=3 "},
    {"/* \\ */[1, // two\n3]", "=[ =1 =3 "},
};

START_TEST(a_batch_may_end_anywhere) {
  Task task = {0};
  Text document = text_of(CASES[_i][0]);
  enum { FIRST_BATCH_BYTES = 16 << 10 };
  for (size_t padding = FIRST_BATCH_BYTES - document.size; padding <= FIRST_BATCH_BYTES;
       padding++) {
    Buffer text = {.task = &task};
    buffer_printf(&text, "%*s", (int)padding, "");
    buffer_append(&text, document);
    expect_walk(buffer_text(&text), CASES[_i][1]);
    buffer_free(&text);
  }
}
END_TEST

START_TEST(errors_come_after_the_values_before_them) {
  expect_walk(TEXT("[1,,2]"),
              "=[ =1 offset 3: broken JSON: unallowed token at this point in JSON text");
  expect_walk(TEXT("{\"a\":]"),
              "=[ offset 5: broken JSON: unallowed token at this point in JSON text");
  expect_walk(TEXT("[1,\"ab"), "=[ =1 offset 6: the JSON is cut off");
}
END_TEST

START_TEST(nesting_is_limited) {
  Task task = {0};
  for (size_t depth = LIMIT_JSON_DEPTH; depth <= LIMIT_JSON_DEPTH + 1; depth++) {
    Buffer text = {.task = &task}, out = {.task = &task};
    for (size_t i = 0; i < 2 * depth; i++) buffer_append_char(&text, i < depth ? '[' : ']');
    walk(buffer_text(&text), 1, &out);
    Text error = TEXT("offset 20000: JSON is nested deeper than the limit of 20000");
    ck_assert_int_eq(text_ends_with(buffer_text(&out), error), depth > LIMIT_JSON_DEPTH);
    ck_assert_uint_ge(out.size, 3 * (size_t)LIMIT_JSON_DEPTH);
    buffer_free(&text);
    buffer_free(&out);
  }
}
END_TEST

START_TEST(a_string_may_span_many_batches) {
  Task task = {0};
  Buffer text = {.task = &task}, expected = {.task = &task};
  buffer_append_string(&text, "{\"key\":\"");
  buffer_append_string(&expected, "=[ key=");
  for (int i = 0; i < 100000; i++) {
    buffer_printf(&text, "%d\\ud83d\\ude00\\ud800", i);
    buffer_printf(&expected, "%d\xf0\x9f\x98\x80" FFFD, i);
  }
  buffer_append_string(&text, "\"}");
  buffer_append_char(&expected, ' ');
  expect_walk(buffer_text(&text), buffer_string(&expected));
  buffer_free(&text);
  buffer_free(&expected);
}
END_TEST

START_TEST(a_long_input_is_read_ahead_and_its_error_waits) {
  enum { ITEMS = 100000 };
  Task task = {0};
  Buffer text = {.task = &task}, expected = {.task = &task};
  buffer_append_char(&text, '[');
  buffer_append_string(&expected, "=[ ");
  for (int i = 0; i < ITEMS; i++) {
    buffer_printf(&text, i % 7 ? "%d,[\"\\u00e9\"]," : "%d,[\"\\u00e9\",],", i);
    buffer_printf(&expected, "=%d =[ =\xc3\xa9 ", i);
  }
  buffer_printf(&expected, "offset %zu: broken JSON: invalid char in json text.", text.size);
  buffer_printf(&text, "?%*s]", 1 << 20, "");
  expect_walk(buffer_text(&text), buffer_string(&expected));
  buffer_free(&text);
  buffer_free(&expected);
}
END_TEST

// Among numbers that are found without yajl, and at each place around the start of a batch.
static const char *const AMONG_NUMBERS[][2] = {
    {"0,10\n,-3,4.5,6e1, 7 ,", "=0 =10 =-3 =4.5 =6e1 =7 "},
    {"0.5,1.25\n,2.5e1,3.0,", "=0.5 =1.25 =2.5e1 =3.0 "},
    {"\"1,2,3,4,5\",", "=1,2,3,4,5 "},
    {"1/*,2,3,4,*/,5//,6,7,8,\n,", "=1 =5 "},
    {"[1,2,3,4,],", "=[ =1 =2 =3 =4 "},
    {"[1],[2,3.5],[4],[5,-6],[],[7],", "=[ =1 =[ =2 =3.5 =[ =4 =[ =5 =-6 =[ =[ =7 "},
    {"\"],[1],[2],[3],[4],\",", "=],[1],[2],[3],[4], "},
    {"null,-0.5,[null,-1,null],true,-0,", "= =-0.5 =[ = =-1 = = =-0 "},
};
static const char *const BROKEN_AMONG_NUMBERS[] = {"1,2,3,04,",
                                                   "[1],[2],[3],[4,,5],",
                                                   "[1],[2],[3],[4][5],",
                                                   "[1],[2],[3],[04],",
                                                   "1,2,3,4.,",
                                                   "1,2,3,.4,",
                                                   "1,2,3,4.5.6,",
                                                   "1,2,3,,",
                                                   "1,2,-,3,",
                                                   "1,2,-04,",
                                                   "1,2,--4,",
                                                   "1,2,-null,",
                                                   "1,2,nulll,",
                                                   "1,2,nul,",
                                                   "1,2,3,4\n5,",
                                                   "{\"a\":1,2,3,4,\"b\":5},"};
enum { NUMBERS_BEFORE = (16 << 10) / 2 - 20, SHIFTS = 44 };

static void append_times(Buffer *out, const char *text, size_t times) {
  while (times--) buffer_append_string(out, text);
}

static void put_among_numbers(Buffer *text, int shift, const char *middle) {
  buffer_printf(text, "%*s[", shift, "");
  append_times(text, "9,", NUMBERS_BEFORE);
  buffer_printf(text, "%s8,8,8,8]", middle);
}

START_TEST(runs_of_numbers_may_hold_anything) {
  Task task = {0};
  for (int shift = 0; shift < SHIFTS; shift++) {
    Buffer text = {.task = &task}, expected = {.task = &task};
    put_among_numbers(&text, shift, AMONG_NUMBERS[_i][0]);
    buffer_append_string(&expected, "=[ ");
    append_times(&expected, "=9 ", NUMBERS_BEFORE);
    buffer_printf(&expected, "%s=8 =8 =8 =8 ", AMONG_NUMBERS[_i][1]);
    expect_walk(buffer_text(&text), buffer_string(&expected));
    buffer_free(&text);
    buffer_free(&expected);
  }
}
END_TEST

START_TEST(runs_of_numbers_hide_no_error) {
  Task task = {0};
  for (int shift = 0; shift < SHIFTS; shift++) {
    Buffer text = {.task = &task}, out = {.task = &task};
    put_among_numbers(&text, shift, BROKEN_AMONG_NUMBERS[_i]);
    walk(buffer_text(&text), 1, &out);
    ck_assert(text_contains(buffer_text(&out), TEXT("broken JSON")));
    buffer_free(&text);
    buffer_free(&out);
  }
}
END_TEST

// Runs of plain items start and stop anywhere, in arrays at any depth.
START_TEST(random_runs_give_the_values_that_were_written) {
  static const char *const ITEMS[][2] = {
      {"7", "=7 "},
      {"-12.25", "=-12.25 "},
      {"null", "= "},
      {"[3,null,0.5]", "=[ =3 = =0.5 "},
      {"1e3", "=1e3 "},
      {"\"4,5,[6],\"", "=4,5,[6], "},
      {"/*,8,9,*/ 0", "=0 "},
      {"[[1,2],[3,4],]", "=[ =[ =1 =2 =[ =3 =4 "},
      {"{\"\":[5,6,7,8]}", "=[ =[ =5 =6 =7 =8 "},
  };
  Task task = {0};
  Buffer text = {.task = &task}, expected = {.task = &task};
  uint32_t state = (uint32_t)_i;
  buffer_append_char(&text, '[');
  buffer_append_string(&expected, "=[ ");
  while (text.size < 400000) {
    const char *const *item = ITEMS[random_below(&state, COUNT_OF(ITEMS))];
    for (uint32_t count = 1 + random_below(&state, 1U << _i); count; count--) {
      buffer_printf(&text, "%s,", item[0]);
      buffer_append_string(&expected, item[1]);
    }
  }
  buffer_append_char(&text, ']');
  expect_walk(buffer_text(&text), buffer_string(&expected));
  buffer_free(&text);
  buffer_free(&expected);
}
END_TEST

// The last number ends the input, so nothing lies behind it.
START_TEST(integers_of_every_length_are_read) {
  for (int64_t number = 0; number < INT64_MAX / 7 - 9; number = number * 7 + 9) {
    Task task = {0};
    Buffer text = {.task = &task};
    buffer_printf(&text, "%lld -%lld %lld.0 %lld", (long long)number, (long long)number,
                  (long long)number, (long long)number);
    Input *input = input_open_memory(&task, buffer_text(&text));
    Json json;
    ck_assert(json_open(&json, input));
    for (int i = 0; i < 4; i++) {
      int64_t read = 0, scaled = 0, expected = i == 1 ? -number : number;
      ck_assert(json_next(&json, JSON_DOCUMENTS) && json_integer(&json, &read));
      ck_assert_int_eq(read, expected);
      if (number > INT64_MAX / 1000) continue;
      ck_assert(json_scaled(&json, 3, &scaled));
      ck_assert_int_eq(scaled, expected * 1000);
    }
    json_close(&json);
    input_close(input);
    buffer_free(&text);
  }
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_batch_may_end_anywhere, 0, COUNT_OF(CASES));
  tcase_add_test(tests, errors_come_after_the_values_before_them);
  tcase_add_loop_test(tests, runs_of_numbers_may_hold_anything, 0, COUNT_OF(AMONG_NUMBERS));
  tcase_add_loop_test(tests, runs_of_numbers_hide_no_error, 0, COUNT_OF(BROKEN_AMONG_NUMBERS));
  tcase_add_loop_test(tests, random_runs_give_the_values_that_were_written, 0, 12);
  tcase_add_test(tests, integers_of_every_length_are_read);
  tcase_add_test(tests, nesting_is_limited);
  tcase_add_test(tests, a_string_may_span_many_batches);
  tcase_add_test(tests, a_long_input_is_read_ahead_and_its_error_waits);
}
