#include <glib.h>
#include <math.h>

#include "config/config.h"
#include "core/random.h"
#include "tests/unit/test.h"

#define RING "source: {kind: ring}\n"
#define OVERRIDES(...) ((const char *[]){__VA_ARGS__, NULL})

static struct error error;

static struct config *parse(const char *text, const char *const *overrides)
{
    return config_parse(text, strlen(text), "/lab/bench.yaml", overrides, &error);
}

static const struct {
    const char *text, *override, *message;
} refusals[] = {
    {"source:\n  kind: ring\n  nodez: 5\n", NULL,
     "bench.yaml:3: source.nodez: unknown key; did you mean \"nodes\"?"},
    {"source:\n  kind: ring\n  nodes: 5\n  nodes: 6\n", NULL,
     "bench.yaml:4: source.nodes: repeated key"},
    {"source:\n  kind: ring\n  nodes: many\n", NULL,
     "bench.yaml:3: source.nodes: expected a whole number"},
    {"source:\n  kind: ring\n  nodes: 2.5\n", NULL, ":3: source.nodes: expected a whole number"},
    {"source:\n  kind: ring\n  nodes: 0\n", NULL, ":3: source.nodes: 0 is out of range"},
    {"source:\n  kind: ring\n  nodes:\n", NULL, ":3: source.nodes: has no value"},
    {"source:\n  kind: ring\n  bias: 0,1\n", NULL, "write numbers as 1234.5"},
    {"source:\n  kind: ring\n  bias: .nan\n", NULL, ":3: source.bias: expected a number"},
    {"source:\n  kind: rign\n", NULL, "did you mean \"ring\"?"},
    {"source:\n  kind: ring\n  path: a.csv\n", NULL, "it goes with \"kind: file\""},
    {"source:\n\tkind: ring\n", NULL, ":2: source: YAML is indented with spaces"},
    {"source: ring\n", NULL, ":1: source: expected a section"},
    {"", NULL, "source: is required"},
    {RING "---\nseed: 2\n", NULL, "bench.yaml:2: a second document"},
    {RING "seed: -1\n", NULL, ":2: seed: -1 is out of range"},
    {RING "run.frames: 5\n", NULL, "nest the sections"},
    {RING "seed: [[[[[[[[[[[[[[[[[[[[[[[[\n", NULL, ":2: seed: nested more than"},
    {RING "seed: &a [*a]\n", NULL, "names no finished anchor"},
    {RING "seed: \"1\\0\"\n", NULL, ":2: seed: holds a NUL"},
    {RING "# \xb5s\n", NULL, ":2: invalid leading UTF-8"},
    {RING "readouts: {a/b: {}}\n", NULL, "must have 1 to 63 bytes"},
    {RING "readouts: {}\n", NULL, "readouts: there are 0"},
    {RING "task: {snr_db: 9, noise_amplitude: 1}\n", NULL, "not both"},
    {RING "control: {endpoint: 'tcp://127.0.0.1:1'}\n", NULL, "needs CURVE"},
    {RING, "source.nodez=5", "--set source.nodez: unknown key"},
    {RING, "source.nodes", "expected KEY=VALUE"},
    {RING, "source.kind.x=1", "holds a single value"},
};

START_TEST(bad_input_is_refused_with_its_place)
{
    ck_assert_ptr_null(parse(refusals[_i].text, OVERRIDES(refusals[_i].override)));
    ck_assert_int_eq(error.kind, ERROR_INPUT);
    ck_assert_msg(strstr(error.text, refusals[_i].message), "%s", error.text);
}

START_TEST(aliases_cannot_make_a_huge_tree)
{
    g_autoptr(GString) text = g_string_new("a0: &a0 [x, x, x, x, x, x, x, x]\n");
    for (int i = 1; i < 14; i++) {
        g_string_append_printf(text, "a%d: &a%d [", i, i);
        for (int j = 0; j < 8; j++)
            g_string_append_printf(text, "*a%d, ", i - 1);
        g_string_append(text, "]\n");
    }
    ck_assert_ptr_null(parse(text->str, NULL));
    ck_assert_ptr_nonnull(strstr(error.text, "too many values"));
}

START_TEST(files_read_as_people_type_them)
{
    struct config *config =
        parse("\xef\xbb\xbf---\r\n"
              "source: {kind: Ring, nodes: '18'}\r\n"
              "task:\r\n"
              "run: {frames: 1e6, train: 30_000, washout: 010, baseline: No}\r\n"
              "readouts:\r\n"
              "  a: &shared {rule: rls, ridge: .5}\r\n"
              "  b: {<<: *shared, ridge: 2}\r\n"
              "record: {path: ../runs}\r\n"
              "---\r\n",
              NULL);
    ck_assert_msg(config, "%s", error.text);
    ck_assert_uint_eq(config->source.ring.nodes, 18);
    ck_assert_uint_eq(config->run.frames, 1000000);
    ck_assert_uint_eq(config->run.schedule.train, 30000);
    ck_assert_uint_eq(config->run.schedule.washout, 10);
    ck_assert(!config->run.baseline);
    ck_assert_double_eq(config_readout(config, 0)->rule.ridge, 0.5);
    ck_assert_double_eq(config_readout(config, 1)->rule.ridge, 2);
    ck_assert_str_eq(config->record.path, "/runs");
    config_unref(config);
}

START_TEST(overrides_replace_what_they_outdate)
{
    struct config *config =
        parse("source: {kind: ring, nodes: 5, bias: 1}\ntask: {snr_db: 20}\nrun: {train: 5}\n"
              "readouts: {main: {rule: lms, step: 0.4}}\n",
              OVERRIDES("source={kind: ring}", "task.noise_amplitude=0.5", "run.train=null",
                        "readouts.main.rule=rls"));
    ck_assert_msg(config, "%s", error.text);
    ck_assert_uint_eq(config->source.ring.nodes, 50);
    ck_assert(isnan(config->task.settings.channel.snr_db));
    ck_assert_uint_eq(config->run.schedule.train, COUNT_UNSET);
    ck_assert_ptr_null(config_lookup(config, "readouts.main.step"));
    config_unref(config);

    config = parse(RING, OVERRIDES("readouts.fast.rule=nlms"));
    ck_assert_uint_eq(config->readouts.count, 2);
    config_unref(config);
}

static const char sample[] =
    "seed: 3\ntask: {snr_db: 1e-7, linear_gain: [1, 0.85], switch_every: 100}\nsource:\n  kind: "
    "ddn\n  nodes: 9\n"
    "readouts:\n  'on': {rule: lms, lag: auto}\n  '1': {ridge: 0.30000000000000004}\n"
    "publish: {stream: off}\n";

static void check_round_trip(const struct config *config)
{
    g_autofree char *yaml = config_tree_to_yaml(config->resolved);
    struct config *again = parse(yaml, NULL);
    ck_assert_msg(again, "%s", error.text);
    ck_assert_msg(json_equal(again->resolved, config->resolved), "%s", yaml);
    config_unref(again);
}

START_TEST(a_damaged_file_is_refused_or_resolves_to_itself)
{
    size_t accepted = 0;
    for (uint64_t trial = 0; trial < 1500; trial++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        uint32_t draws[4];
        random_words(random_stream(1, "damage"), 4 * trial, 4, draws);
        for (size_t i = 0; i < trial % 3; i++)
            text[draws[i] % (sizeof sample - 1)] = " \n:,-{}[]&*#'~0e."[draws[2 + i] % 17];
        struct config *config = parse(text, NULL);
        if (config && (trial == 0 || trial % 3))
            check_round_trip(config);
        ck_assert_msg(config || g_str_has_prefix(error.text, "/lab/bench.yaml:"), "%s", error.text);
        accepted += config != NULL;
        config_unref(config);
    }
    ck_assert_uint_gt(accepted, 500);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bad_input_is_refused_with_its_place, 0, LENGTH_OF(refusals));
    tcase_add_test(tests, aliases_cannot_make_a_huge_tree);
    tcase_add_test(tests, files_read_as_people_type_them);
    tcase_add_test(tests, overrides_replace_what_they_outdate);
    tcase_add_test(tests, a_damaged_file_is_refused_or_resolves_to_itself);
}
