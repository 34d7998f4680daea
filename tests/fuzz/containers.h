/* What the fuzzers of containers share. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>
#include <zip.h>

#include "drivers/table/format.h"

/* Reads the file to its end, and closes it. `choice` gives the settings. */
static inline void read_container(int descriptor, container_lister *list, uint8_t choice)
{
    static const char *const names[] = {"x", "y"};
    const struct table_settings settings = {
        .transpose = choice & 1,
        .rows_are_trials = choice & 2,
        .survey = choice & 4,
        .leading = {choice >> 3 & 1, names},
        .others = {choice >> 4 & 1, names + 1},
        .variables = {(choice >> 5) % 3, names},
    };
    struct error error;
    struct input *input = input_new(descriptor);
    struct table *table = container_open(input, list, &settings, &error);
    if (!table) {
        input_free(input);
        return;
    }
    table->path = g_strdup("fuzz");
    static double rows[TABLE_MAX_COLUMNS];
    for (size_t count; !table->ended;)
        if (!table_read(table, rows, LENGTH_OF(rows) / table->width, &count, &error))
            break;
    table_close(table);
}

/* A checksum would stop nearly every input, so the members are fuzzed and packed here. The first
 * byte chooses the settings, and a line of ==== parts the members. */
static inline void read_archive(const uint8_t *bytes, size_t size, const char *const *members)
{
    static const char mark[] = "\n====\n";
    if (size == 0)
        return;
    zip_source_t *packed = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *archive = zip_open_from_source(packed, ZIP_TRUNCATE, NULL);
    zip_source_keep(packed);
    for (const uint8_t *at = bytes + 1, *end = bytes + size; *members; members++) {
        const uint8_t *next = memmem(at, end - at, mark, strlen(mark)) ?: end;
        const zip_int64_t index =
            zip_file_add(archive, *members, zip_source_buffer(archive, at, next - at, 0), 0);
        zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
        at = next < end ? next + strlen(mark) : end;
    }
    if (zip_close(archive) != 0 || zip_source_open(packed) != 0)
        abort();
    const int descriptor = memfd_create("fuzz", 0);
    char chunk[4096];
    for (zip_int64_t count; (count = zip_source_read(packed, chunk, sizeof chunk)) > 0;)
        if (write(descriptor, chunk, count) != count)
            abort();
    zip_source_close(packed);
    zip_source_free(packed);
    lseek(descriptor, 0, SEEK_SET);
    read_container(descriptor, zip_list, bytes[0]);
}
