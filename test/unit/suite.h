/* The end of every unit test's main. */
#ifndef ORIEL_TEST_SUITE_H
#define ORIEL_TEST_SUITE_H

#include <check.h>

static inline int run_cases(const char *name, TCase *cases)
{
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

#endif
