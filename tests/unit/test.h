/* Each *_test.c is a program of its own: it adds its tests to one case, and main.c does the rest.
 */
#pragma once

#include <check.h>

#include "core/simd/isa.h"

void add_tests(TCase *tests);

/* Runs a test once for each instruction set of this processor. It begins with isa_force(_i). */
#define add_test_for_each_isa(tests, test) tcase_add_loop_test(tests, test, 0, (int)isa_best() + 1)
