// Each *_test.c is a program of its own, which the harness runs and checks for leaks.
#pragma once

#include <check.h>

// Defined by the test file.
void add_tests(TCase *tests);
