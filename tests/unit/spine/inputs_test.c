#include <glib.h>
#include <glib/gstdio.h>

#include "config/inputs.h"
#include "tests/unit/test.h"

static struct error error;
static char *folder;

static void shell(const char *command, char **output)
{
    int status;
    ck_assert(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", (char *)command, NULL}, NULL, 0, NULL,
                           NULL, output, NULL, &status, NULL));
    ck_assert_int_eq(status, 0);
}

/* The folder's name looks like a pattern and is not UTF-8. */
static void enter_a_lab(void)
{
    folder = g_dir_make_tmp("inputs-XXXXXX", NULL);
    ck_assert_int_eq(g_chdir(folder), 0);
    shell("mkdir '[5\xb5s]'; cd '[5\xb5s]'; mkdir run run/inner; mkfifo pipe; seq 99999 >data\n"
          "echo 1 >run/b; echo 2 >run/Z; echo 3 >run/.hidden; echo 4 >key; : >empty\n"
          "echo 5 >run/b10; echo 6 >run/b2\n"
          "ln data hard; ln -s data soft; ln run/b member; ln -s run door; cp data copy\n"
          "echo '{source: {kind: file, path: data}, task: {kind: prediction, path: run},\n"
          " control: {key: key, allowed_keys: key, state_directory: .}}' >bench.yaml",
          NULL);
    ck_assert_int_eq(g_chdir("[5\xb5s]"), 0);
}

static void leave_the_lab(void)
{
    g_autofree char *command = g_strconcat("rm -r ", folder, NULL);
    shell(command, NULL);
    g_free(folder);
}

static void check_hash(const char *override, const char *command)
{
    struct config *config = config_load("bench.yaml", (const char *[]){override, NULL}, &error);
    json_auto_t *inputs = inputs_json(config);
    config_unref(config);
    ck_assert_uint_eq(json_object_size(inputs), 2);
    const json_t *hash = json_object_get(json_object_get(inputs, "source.path"), "xxh128");
    g_autofree char *expected = NULL;
    if (command) {
        shell(command, &expected);
        expected[32] = '\0';
    }
    ck_assert_pstr_eq(json_string_value(hash), expected);
}

START_TEST(hashes_are_those_of_xxhsum)
{
    check_hash("source.path=soft", "xxhsum -H2 <data");
    check_hash("source.path=empty", "xxhsum -H2 <empty");
    check_hash("source.path=run",
               "cd run; xxhsum -H2 Z b b2 b10 2>/dev/null | cut -c-32 | xxhsum -H2");
    check_hash("source.path=door/b?*",
               "cd run; xxhsum -H2 b2 b10 2>/dev/null | cut -c-32 | xxhsum -H2");
    shell("cp -p data old; printf 7 1<>data; touch -r old data", NULL);
    check_hash("source.path=data", "xxhsum -H2 <data");
    check_hash("source.path=pipe", NULL);
    check_hash("source.path='-'", NULL);
    check_hash("source.path=absent", NULL);
}

START_TEST(no_name_of_an_input_may_be_written)
{
    struct config *config = config_load("bench.yaml", NULL, &error);
    g_auto(GStrv) taken = g_strsplit(
        "data hard soft run/../data bench.yaml key run run/b run/new door/new member", " ", 0);
    for (char **path = taken; *path; path++)
        ck_assert_msg(!inputs_check_output(config, *path, &error), "%s", *path);
    g_auto(GStrv) vacant = g_strsplit("copy new run/inner/new /dev/null", " ", 0);
    for (char **path = vacant; *path; path++)
        ck_assert_msg(inputs_check_output(config, *path, &error), "%s", error.text);
    config_unref(config);
    config = config_load("bench.yaml", (const char *[]){"source.path=scan_*.csv", NULL}, &error);
    ck_assert(!inputs_check_output(config, "run/../scan_sweep.csv", &error));
    ck_assert(inputs_check_output(config, "scan_sweep.json", &error));
    config_unref(config);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_a_lab, leave_the_lab);
    tcase_add_test(tests, hashes_are_those_of_xxhsum);
    tcase_add_test(tests, no_name_of_an_input_may_be_written);
}
