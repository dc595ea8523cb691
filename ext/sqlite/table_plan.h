// A plan is a string with one letter for each value that table_filter is given.
#pragma once

enum {
  PLAN_ARGUMENT = 'a',           // plus the argument's position
  PLAN_RECHECKED_ARGUMENT = 'A', // likewise, but SQLite will compare it with `=` once more
  PLAN_ID = '#',
  PLAN_GROUP = '@',
  PLAN_AT_LEAST = '>',
  PLAN_AT_MOST = '<',
  PLAN_EXACTLY = '=',
  PLAN_LOST_ARGUMENT = '!', // the whole plan, with no values
};
