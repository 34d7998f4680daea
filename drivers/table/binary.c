/* Arrays of one numeric type: .npy and raw binary. */
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "config/file_view.h"
#include "drivers/table/format.h"
#include "proto/npy.h"

#define BAND_BYTES (2u << 20)

struct binary {
    struct table table;
    struct input *input;
    uint64_t rows, row;  /* in all (COUNT_UNSET: until the input ends), and the next */
    uint64_t trial_rows; /* of each trial, or 0 */
    size_t row_size;
    size_t parts; /* columns that one stored number gives: 2 if it is complex */

    uint64_t offset;        /* of the first number */
    struct file_view *view; /* of a large file, in place of the input's buffer */

    /* An array stored column by column is read in bands of rows. */
    char *band;
    uint64_t band_first;
    size_t band_rows, band_capacity;
};

static bool truncated(const struct binary *binary, struct error *error)
{
    if (binary->rows == COUNT_UNSET)
        return error_input(error,
                           "truncated: the data ends inside row %" PRIu64 " (rows have %zu bytes); "
                           "if it is whole, check dtype, channels and skip_bytes",
                           binary->row, binary->row_size);
    return error_input(error,
                       "truncated: the header promises %" PRIu64 " rows, but the data ends "
                       "before they do; save or copy the file again",
                       binary->rows);
}

static bool check_view(const struct table *table, struct error *error)
{
    const struct binary *binary = CONTAINER_OF(table, struct binary, table);
    return !binary->view || file_view_held(binary->view) ||
           error_input(error, "truncated: it shrank, or its disk failed, while it was being read; "
                              "run again once it is complete");
}

/* Up to `size` bytes, and less than a row only at the end or if a pipe is silent. */
static const char *fetch_bytes(struct binary *binary, size_t *size, bool *ended,
                               struct error *error)
{
    struct input *input = binary->input;
    if (binary->view) {
        *ended = true;
        if (!input_check(input, error))
            return NULL;
        const char *bytes =
            file_view_at(binary->view, binary->offset + binary->row * binary->row_size, size);
        if (!bytes && check_view(&binary->table, error))
            error_input(error, "%s", g_strerror(errno));
        return bytes;
    }
    for (size_t before = SIZE_MAX; *size && input_available(input) < binary->row_size &&
                                   input_available(input) != before && !input->ended;) {
        before = input_available(input);
        if (!input_fill_to(input, max_count(INPUT_CHUNK, binary->row_size), error))
            return NULL;
    }
    const char *bytes = input->next;
    *ended = input->ended;
    *size = min_count(*size, input_available(input));
    input->next += *size / binary->row_size * binary->row_size;
    return bytes;
}

static bool view_rows(struct table *table, const void **rows, size_t limit, size_t *count,
                      struct error *error)
{
    struct binary *binary = CONTAINER_OF(table, struct binary, table);
    if (binary->trial_rows) {
        table->trial_began = binary->row % binary->trial_rows == 0;
        limit = min_count(limit, binary->trial_rows - binary->row % binary->trial_rows);
    }
    size_t size = min_count(limit, binary->rows - binary->row) * binary->row_size;
    bool ended;
    if (!(*rows = fetch_bytes(binary, &size, &ended, error)))
        return false;
    *count = size / binary->row_size;
    binary->row += *count;
    table->ended = *count == 0 && (ended || binary->row == binary->rows);
    const bool whole = binary->rows == COUNT_UNSET ? size == 0 : binary->row == binary->rows;
    return !table->ended || whole || truncated(binary, error);
}

static bool load_band(struct binary *binary, struct error *error)
{
    const size_t item = binary->table.type.size * binary->parts;
    binary->band_first = binary->row;
    binary->band_rows = min_count(binary->band_capacity, binary->rows - binary->row);
    const size_t size = binary->band_rows * item;
    for (size_t i = 0; i < binary->table.width / binary->parts; i++) {
        const uint64_t offset = binary->offset + (i * binary->rows + binary->row) * item;
        if (pread(binary->input->descriptor, binary->band + i * size, size, (off_t)offset) !=
            (ssize_t)size)
            return truncated(binary, error);
    }
    return input_check(binary->input, error);
}

static bool read_columns(struct table *table, double *values, size_t limit, size_t *count,
                         struct error *error)
{
    struct binary *binary = CONTAINER_OF(table, struct binary, table);
    table->ended = binary->row == binary->rows;
    if (table->ended)
        return true;
    if (binary->row == binary->band_first + binary->band_rows && !load_band(binary, error))
        return false;
    const size_t start = binary->row - binary->band_first, parts = binary->parts;
    *count = min_count(limit, binary->band_rows - start);
    for (size_t i = 0; i < table->width; i += parts) {
        const char *from =
            binary->band + (i * binary->band_rows + start * parts) * table->type.size;
        if (parts == 1)
            dtype_convert(table->type, from, *count, values + i, table->width);
        for (size_t row = 0; parts > 1 && row < *count; row++)
            dtype_convert(table->type, from + row * parts * table->type.size, parts,
                          values + row * table->width + i, 1);
    }
    binary->row += *count;
    return true;
}

static void binary_free(struct table *table)
{
    struct binary *binary = CONTAINER_OF(table, struct binary, table);
    file_view_free(binary->view);
    input_free(binary->input);
    g_free(binary->band);
    g_free(binary);
}

static const struct table_ops by_rows = {
    .view = view_rows, .check = check_view, .free = binary_free};
static const struct table_ops by_columns = {.read = read_columns, .free = binary_free};

static void find_time(struct binary *binary)
{
    struct table *table = &binary->table;
    const size_t step = binary->band ? table->type.size * binary->parts : binary->row_size;
    const size_t count =
        min_count(min_count(TIME_SAMPLE, binary->rows), input_available(binary->input) / step);
    double first_column[TIME_SAMPLE];
    for (size_t i = 0; i < count; i++)
        dtype_convert(table->type, binary->input->next + i * step, 1, &first_column[i], 1);
    table_find_time(table, first_column, count);
}

static void name_complex_parts(struct table *table)
{
    for (size_t i = 0; i < table->width; i++) {
        g_autofree char *name = g_strdup_printf("%zu.%s", i / 2, i % 2 ? "imag" : "real");
        table_name_column(table, i, name);
    }
}

/* Finds a cut file now rather than at the end of a long run. */
static bool check_size(struct binary *binary, struct error *error)
{
    if (binary->input->size == COUNT_UNSET)
        return !binary->band_capacity ||
               error_input(error, "an array stored column by column cannot be read from a pipe");
    const uint64_t size = binary->input->size - min_count(binary->offset, binary->input->size);
    if (binary->rows == COUNT_UNSET) {
        binary->row = size % binary->row_size ? size / binary->row_size : 0;
        binary->table.length = size / binary->row_size;
        return size % binary->row_size == 0 || truncated(binary, error);
    }
    const uint64_t expected = binary->rows * binary->row_size;
    if (size > expected)
        binary->table.warning =
            g_strdup_printf("%" PRIu64 " bytes after the array are not read", size - expected);
    return size >= expected || truncated(binary, error);
}

/* `input` stands at the first number. */
static struct table *binary_open(struct input *input, const struct npy_header *array,
                                 const char *container, struct error *error)
{
    const size_t parts = array->type.kind == 'c' ? 2 : 1;
    if (array->rows == 0 || array->columns == 0) {
        error_input(error, "there is no data: the array is empty");
        return NULL;
    }
    if (array->columns > TABLE_MAX_COLUMNS / parts) {
        error_input(error,
                    "there are %" PRIu64 " columns, and the limit is %d; if time runs along "
                    "the rows, set transpose: true",
                    array->columns * parts, TABLE_MAX_COLUMNS);
        return NULL;
    }
    struct binary *binary = g_new(struct binary, 1);
    *binary = (struct binary){
        .table = {.ops = &by_rows, .type = array->type},
        .input = input,
        .rows = array->rows,
        .row_size = array->columns * array->type.size,
        .parts = parts,
        .offset = array->size,
    };
    struct table *table = &binary->table;
    if (array->fortran_order && array->columns > 1) {
        table->ops = &by_columns;
        binary->band_capacity =
            min_count(max_count(BAND_BYTES / binary->row_size, 64), array->rows);
    }
    if (!check_size(binary, error)) {
        g_free(binary);
        return NULL;
    }
    binary->band = g_malloc(binary->band_capacity * binary->row_size);
    table_add_columns(table, array->columns * parts);
    if (parts == 2) {
        table->type = (struct dtype){'f', array->type.size / 2, array->type.swapped};
        name_complex_parts(table);
    }
    g_autofree char *type = dtype_name(array->type);
    table->format = g_strdup_printf("%s, %s", container, type);
    find_time(binary);
    /* Standard input may be a file that has been read from before. */
    if (!binary->band && lseek(input->descriptor, 0, SEEK_CUR) == (off_t)input->taken)
        binary->view = file_view_new(input->descriptor);
    return table;
}

static bool load_npy(struct container *container, struct array *array, struct error *error)
{
    const uint64_t size = array_stored_bytes(array);
    array_allocate(array);
    return pread(container->descriptor, array->values, size, (off_t)array->place) ==
               (ssize_t)size ||
           error_input(
               error,
               "truncated: the data ends before the header says; save or copy the file again");
}

static bool npy_list(struct container *container, struct error *error)
{
    g_autofree char *header = g_malloc(NPY_MAX_HEADER_SIZE);
    const ssize_t size = pread(container->descriptor, header, NPY_MAX_HEADER_SIZE, 0);
    container->format = g_strdup(".npy");
    container->load = load_npy;
    return array_describe_npy(container_add(container, ""), header, MAX(size, 0), error);
}

struct table *npy_open(struct input *input, const struct table_settings *settings,
                       struct error *error)
{
    struct array array = {0};
    if (input_available(input) >= NPY_PREFIX_SIZE &&
        !input_require(input, min_count(npy_header_size(input->next), NPY_MAX_HEADER_SIZE), error))
        return NULL;
    if (!array_describe_npy(&array, input->next, input_available(input), error))
        return NULL;
    g_autofree char *problem = array.problem;
    const bool trials = settings->rows_are_trials;
    const struct axes axes = array_axes(&array, settings->transpose, trials || array.rank <= 2);
    const bool by_column = array.column_major != settings->transpose && axes.rank > 1;
    /* What does not lie in rows or whole columns is held in memory. */
    if (problem || array.letters || (by_column && (trials || axes.rank > 2)))
        return container_open(input, npy_list, settings, error);
    input->next += array.place;
    const struct npy_header rows = {array.type, by_column,
                                    axes.length[0] * (trials ? axes.length[1] : 1),
                                    axes_size(&axes, trials ? 2 : 1), array.place};
    struct table *table = binary_open(input, &rows, ".npy", error);
    if (!table)
        return NULL;
    table->length = rows.rows;
    table->in_trials = trials;
    CONTAINER_OF(table, struct binary, table)->trial_rows = trials ? axes.length[1] : 0;
    table_take_axes(table, &axes, trials, settings->transpose);
    if (axes.rank > 2) {
        g_autofree char *type = table->format, *shape = array_shape_text(&array);
        table->format = g_strdup_printf("%s, %s", type, shape);
    }
    return table;
}

bool table_raw_type(const char *dtype, struct dtype *type, struct error *error)
{
    return dtype_parse(dtype, type) ||
           error_input(error,
                       "the dtype \"%s\" is unknown; use a NumPy name such as int8, uint8, "
                       "int16, \">int16\", int32, float32 or float64",
                       dtype);
}

struct table *raw_open(struct input *input, const struct table_settings *settings,
                       struct error *error)
{
    struct npy_header array = {.rows = COUNT_UNSET,
                               .columns = max_count(settings->channels, 1),
                               .size = settings->skip_bytes};
    if (!table_raw_type(settings->dtype, &array.type, error))
        return NULL;
    for (uint64_t left = settings->skip_bytes;;) {
        const size_t part = min_count(left, input_available(input));
        input->next += part;
        left -= part;
        if (left == 0 && input->size == COUNT_UNSET) /* a pipe may be silent for now */
            return binary_open(input, &array, "raw binary", error);
        if (!input_require(input, 1, error))
            return NULL;
        if (input_available(input) == 0)
            array.rows = 0;
        if (left == 0 || array.rows == 0)
            return binary_open(input, &array, "raw binary", error);
    }
}
