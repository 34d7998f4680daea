#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/readout_json.h"
#include "tests/unit/test.h"

/* As the first release wrote it. Every later one must read it. */
static const char version_1[] =
    "{\"format\": \"reservoird-weights\", \"version\": 1, \"from\": \"states\", \"width\": 2, "
    "\"history\": 1, \"squares\": false, \"lag\": 3, \"targets\": [4], "
    "\"weights\": [[0.5, -2]], \"intercept\": [0.25]}";

static char *temporary_file(void)
{
    char *path = NULL;
    close(g_file_open_tmp("weights-XXXXXX", &path, NULL));
    return path;
}

static struct weights *load_edited(const char *old, const char *new, struct error *error)
{
    g_autofree char *path = temporary_file();
    g_autoptr(GString) text = g_string_new(version_1);
    ck_assert_uint_eq(g_string_replace(text, old, new, 1), 1);
    ck_assert(g_file_set_contents(path, text->str, -1, NULL));
    struct weights *weights = weights_load(path, NULL, error);
    unlink(path);
    return weights;
}

START_TEST(version_1_opens)
{
    struct error error;
    g_autofree struct weights *weights = load_edited("{", "{", &error);
    ck_assert(weights && weights->lag == 3 && weights->columns[0] == 4);
    ck_assert(weights->values[0] == 0.5 && weights->values[1] == -2 && weights->values[2] == 0.25);
}

START_TEST(a_damaged_file_is_refused_with_its_fault)
{
    static const char *const cases[][3] = {
        {"]}", "", "line 1"},
        {"reservoird-weights", "other", "not a weights file"},
        {"\"version\": 1", "\"version\": 2", "version 2"},
        {"\"width\": 2", "\"width\": 99999999999", "width"},
        {"\"width\": 2", "\"width\": 3", "weights[0]"},
        {"\"lag\": 3", "\"lag\": 1e9", "lag:"},
        {"[4]", "[]", "targets:"},
        {"[4]", "[-1]", "targets:"},
        {"0.5", "null", "numbers"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct error error;
        ck_assert_ptr_null(load_edited(cases[i][0], cases[i][1], &error));
        ck_assert_msg(strstr(error.text, cases[i][2]), "%s", error.text);
    }
}

START_TEST(saving_loses_no_bit_and_never_spoils_the_old_file)
{
    const struct feature_layout layout = {FROM_INPUTS, 3, 2, true};
    g_autofree struct weights *weights = weights_new(&layout, 2);
    g_autofree char *path = temporary_file();
    struct error error;
    for (size_t i = 0; i < 26; i++)
        weights->values[i] = pow(-M_PI, (double)i - 13);
    weights->lag = -7;
    json_auto_t *origin = json_string("bench"), *read_back = NULL;
    ck_assert(weights_save(path, weights, origin, &error));
    const double first = weights->values[0];
    weights->values[0] = NAN;
    ck_assert(!weights_save(path, weights, origin, &error));
    weights->values[0] = first;

    g_autofree struct weights *loaded = weights_load(path, &read_back, &error);
    ck_assert(json_equal(read_back, origin));
    ck_assert(loaded && weights_fit(loaded, weights, &error) && loaded->lag == -7);
    ck_assert_mem_eq(loaded->values, weights->values, 26 * sizeof(double));
    unlink(path);
}

START_TEST(fixed_point_weights_come_as_integers_too)
{
    struct error error;
    g_autofree struct weights *weights = load_edited("{", "{", &error);
    weights->fixed_point = true;
    json_auto_t *json = weights_to_json(weights);
    int first = 0, second = 0, intercept = 0;
    ck_assert_int_eq(json_unpack(json, "{s{s[[ii]] s[i]}}", "fixed_point", "weights", &first,
                                 &second, "intercept", &intercept),
                     0);
    ck_assert(first == 1024 && second == -4096 && intercept == 512);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, version_1_opens);
    tcase_add_test(tests, a_damaged_file_is_refused_with_its_fault);
    tcase_add_test(tests, saving_loses_no_bit_and_never_spoils_the_old_file);
    tcase_add_test(tests, fixed_point_weights_come_as_integers_too);
}
