/* The first byte chooses the settings, and the rest is the file. */
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/table/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    const unsigned choice = bytes[0] < 128 ? 0 : bytes[0] - 128;
    const struct table_settings settings = {
        .delimiter = choice % 5,
        .decimal = choice / 5 % 3,
        .header = choice / 15 % 3,
        .skip_lines = choice / 45,
        .dtype = choice == 127 ? ">c8" : NULL,
        .skip_bytes = 3,
        .transpose = choice % 2,
        .data_line = choice % 7 == 6 ? 3 : 0,
        .blank_lines = choice % 4,
        .rows_are_trials = choice % 11 == 10,
    };
    const int descriptor = memfd_create("fuzz", 0);
    if (pwrite(descriptor, bytes + 1, size - 1, 0) < 0)
        abort();
    struct error error;
    struct table *table = table_open_descriptor(descriptor, "fuzz", &settings, &error);
    struct selection selection = {0};
    struct table_data data = {0};
    if (table && table_select(table, (struct texts){0}, NULL, &selection, &error))
        table_read_all(table, &selection, &data, &error);
    g_free(data.values);
    g_free(selection.indices);
    table_close(table);
    return 0;
}
