#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/os/process.h"
#include "drivers/stream/socket_table.h"
#include "drivers/table/number.h"
#include "drivers/table/table.h"
#include "proto/npy.h"
#include "tests/unit/test.h"

static void assert_parses_like_strtod(const char *text)
{
    double value = NAN;
    char *expected_end;
    const double expected = g_ascii_strtod(text, &expected_end);
    const char *end = number_parse(text, '.', &value);
    if (end != expected_end || value != expected || !signbit(value) != !signbit(expected))
        ck_abort_msg("%s gave %a, not %a", text, value, expected);
}

START_TEST(numbers_are_correctly_rounded)
{
    static const char *const hard[] = {
        "-0",
        "1.",
        ".5e",
        "+25.0E-03",
        "1e-006",
        "1e23",
        "1e400",
        "1e-400",
        "0e-25",
        "1e0000001",
        "9007199254740993",
        "9007199254740993.0",
        "4503599627370497.5",
        "4503599627370496.501",
        "18446744073709551616",
        "9999999999999999999e-27",
        "0.000000000000000000000001234",
    };
    for (size_t i = 0; i < LENGTH_OF(hard); i++)
        assert_parses_like_strtod(hard[i]);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        const double value =
            g_rand_double_range(random, -1, 1) * pow(10, g_rand_int_range(random, -14, 22));
        /* Halfway between two doubles is where rounding goes wrong. */
        const long double halfway = ((long double)value + nextafter(value, INFINITY)) / 2;
        char text[80];
        snprintf(text, sizeof text, i % 2 ? "%.*Le" : "%.*Lg", g_rand_int_range(random, 1, 22),
                 halfway);
        assert_parses_like_strtod(text);
    }
}
END_TEST

static struct table *open_text(const char *text)
{
    const int descriptor = memfd_create("table", 0);
    ck_assert_int_eq(pwrite(descriptor, text, strlen(text), 0), strlen(text));
    struct error error = {0};
    struct table *table = table_open_descriptor(descriptor, "a.csv", NULL, &error);
    ck_assert_msg(table, "%s", error.text);
    return table;
}

static const struct {
    const char *item, *names; /* NULL if it is refused */
} choices[] = {
    {"*", "x?, x1, 8_V[V], y, y"},
    {"x*", "x?, x1"},
    {"x?", "x?"},
    {"*_V[V]", "8_V[V]"},
    {"Time (s)", "Time (s)"},
    {"2", "x1"},
    {"-1", "y"},
    {"x1..4", "x1, 8_V[V], note"},
    {"y", NULL},
    {"7", NULL},
    {"T*", NULL},
};

START_TEST(columns_are_selected)
{
    struct table *table = open_text("Time (s),x?,x1,8_V[V],note,y,y\n0.5,1,2,3,ok,4,5\n");
    struct selection selection;
    struct error error;
    const bool found =
        table_select(table, (struct texts){1, &choices[_i].item}, NULL, &selection, &error);
    ck_assert_int_eq(found, choices[_i].names != NULL);
    if (found) {
        g_autofree char *names = table_list_names(table, &selection);
        ck_assert_str_eq(names, choices[_i].names);
    }
    g_free(selection.indices);
    table_close(table);
}
END_TEST

START_TEST(a_channel_that_is_absent_is_not_taken_for_a_position)
{
    struct table *table = open_text("x-axis,1,2,4\ns,V,V,V\n0.5,1,2,3\n");
    struct selection selection;
    struct error error;
    ck_assert(
        !table_select(table, (struct texts){1, (const char *[]){"3"}}, NULL, &selection, &error));
    table_close(table);
}
END_TEST

START_TEST(only_selected_columns_must_be_numbers)
{
    struct table *table = open_text("a,b,c\n1,2,3\n4,oops,\n");
    struct table_data data;
    struct error error;
    ck_assert(table_read_all(table, &(struct selection){2, (size_t[]){2, 0}}, &data, &error));
    ck_assert(data.rows == 2 && data.columns == 2);
    ck_assert(data.values[0] == 3 && data.values[1] == 1 && isnan(data.values[2]) &&
              data.values[3] == 4);
    g_free(data.values);
    table_close(table);
}
END_TEST

START_TEST(an_npy_header_reads_back)
{
    char bytes[NPY_HEADER_SIZE];
    struct npy_header header;
    struct error error;
    npy_header_write(bytes, "<i2", UINT64_C(1) << 40, _i * 10000);
    ck_assert(npy_header_parse(bytes, sizeof bytes, &header, &error));
    ck_assert(dtype_is(header.type, 'i', 2) && !header.fortran_order);
    ck_assert_uint_eq(header.rows, UINT64_C(1) << 40);
    ck_assert_uint_eq(header.columns, _i ? 10000 : 1);
    ck_assert_uint_eq(header.size, NPY_HEADER_SIZE);
}
END_TEST

static void *add_bytes(void *rows)
{
    size_t sum = 0;
    for (size_t i = 0; i < 65536; i++)
        sum += ((const volatile uint8_t *)rows)[i];
    return GSIZE_TO_POINTER(sum);
}

/* In the middle of what is viewed, and inside its last page, where no signal tells of it. */
START_TEST(a_file_that_shrinks_under_its_rows_is_an_error)
{
    const size_t size = 2 << 20, left = _i ? 65000 : 5000;
    g_autofree char *ones = g_strnfill(size, 1);
    const int file = memfd_create("ones", MFD_CLOEXEC);
    ck_assert_int_eq(pwrite(file, ones, size, 0), size);
    struct error error;
    struct table *table =
        table_open_descriptor(file, "ones", &(struct table_settings){.dtype = "uint8"}, &error);
    const void *rows;
    size_t count;
    ck_assert(table_view(table, &rows, 65536, &count, &error) && count == 65536);
    ck_assert(table_check_view(table, &error));
    ck_assert_int_eq(ftruncate(file, (off_t)left), 0);
    void *sum;
    pthread_join(thread_start("adder", add_bytes, (void *)rows), &sum);
    ck_assert_uint_le(GPOINTER_TO_SIZE(sum), left);
    ck_assert(!table_check_view(table, &error));
    ck_assert(!table_view(table, &rows, 1, &count, &error));
    ck_assert(g_str_has_prefix(error.text, "ones: truncated"));
    table_close(table);
}
END_TEST

static uint64_t lost_before(struct message_counter *counter, uint64_t first)
{
    const uint64_t number = GUINT64_TO_LE(first);
    struct message_content content;
    ck_assert_ptr_null(
        message_decode(counter, &(struct message_parts){2, &number, 8, 80}, &content));
    ck_assert_uint_eq(content.rows, 10);
    return content.lost;
}

START_TEST(row_numbers_show_what_was_lost)
{
    struct message_counter counter = {.row_size = 8, .expected = UINT32_MAX};
    ck_assert_uint_eq(lost_before(&counter, UINT32_MAX), 0);
    ck_assert_uint_eq(lost_before(&counter, UINT32_MAX + UINT64_C(15)), 5);
    ck_assert_uint_eq(lost_before(&counter, 0), COUNT_UNSET);
    ck_assert_uint_eq(lost_before(&counter, 10), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, numbers_are_correctly_rounded);
    tcase_add_loop_test(tests, columns_are_selected, 0, LENGTH_OF(choices));
    tcase_add_test(tests, a_channel_that_is_absent_is_not_taken_for_a_position);
    tcase_add_test(tests, only_selected_columns_must_be_numbers);
    tcase_add_loop_test(tests, an_npy_header_reads_back, 0, 2);
    tcase_add_loop_test(tests, a_file_that_shrinks_under_its_rows_is_an_error, 0, 2);
    tcase_add_test(tests, row_numbers_show_what_was_lost);
}
