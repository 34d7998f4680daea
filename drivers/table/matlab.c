/* MATLAB's .mat files. Variables of equal length stand side by side as columns. They are held in
 * memory, since libmatio can only inflate a variable from its beginning. */
#include <glib.h>
#include <matio.h>
#include <string.h>
#include <unistd.h>

#include "drivers/table/format.h"

#define HEADER_SIZE 128

/* One column of a variable. */
struct matlab_column {
    struct dtype type;
    const char *values;
    size_t step, trial_step; /* bytes from one row to the next, and from trial to trial */
};

struct matlab {
    struct table table;
    GPtrArray *variables; /* of matvar_t */
    struct matlab_column *series;
    size_t rows, row;
};

/* libmatio reports damage only to its log, and may go on to return a part of the data. */
static _Thread_local char complaint[256];

static void note_complaint(int level, char *message)
{
    if (level & (MATIO_LOG_LEVEL_ERROR | MATIO_LOG_LEVEL_CRITICAL | MATIO_LOG_LEVEL_WARNING))
        g_snprintf(complaint, sizeof complaint, "%.*s", (int)strcspn(message, "\n"), message);
}

static bool damaged(struct error *error)
{
    return error_input(error, "the MATLAB file is truncated or damaged (%s); save or copy it again",
                       *complaint ? complaint : "it cannot be read to its end");
}

/* Nor does it always notice that a version 5 file was cut, so walk the lengths of its variables. */
static bool is_whole(const struct input *input)
{
    if (input_available(input) < HEADER_SIZE || memcmp(input->next, "MATLAB 5.0", 10) != 0)
        return true;
    uint16_t order;
    memcpy(&order, input->next + HEADER_SIZE - 2, sizeof order);
    uint64_t offset = HEADER_SIZE;
    for (uint32_t tag[2]; pread(input->descriptor, tag, sizeof tag, (off_t)offset) == sizeof tag;)
        offset += sizeof tag + (order == ('M' << 8 | 'I') ? tag[1] : GUINT32_SWAP_LE_BE(tag[1]));
    return offset == input->size;
}

static struct dtype type_of(const matvar_t *variable)
{
    static const struct dtype types[] = {
        [MAT_C_DOUBLE] = {'f', 8}, [MAT_C_SINGLE] = {'f', 4}, [MAT_C_INT8] = {'i', 1},
        [MAT_C_UINT8] = {'u', 1},  [MAT_C_INT16] = {'i', 2},  [MAT_C_UINT16] = {'u', 2},
        [MAT_C_INT32] = {'i', 4},  [MAT_C_UINT32] = {'u', 4}, [MAT_C_INT64] = {'i', 8},
        [MAT_C_UINT64] = {'u', 8},
    };
    return (size_t)variable->class_type < LENGTH_OF(types) ? types[variable->class_type]
                                                           : (struct dtype){0};
}

static bool is_series(const matvar_t *variable)
{
    /* The variable without a name holds the insides of the file's objects. */
    return variable->name && *variable->name && type_of(variable).size && variable->rank == 2 &&
           variable->dims && variable->dims[0] && variable->dims[1] &&
           max_count(variable->dims[0], variable->dims[1]) > 1;
}

/* A vector is a column, whichever way it lies. */
static size_t time_axis(const matvar_t *variable, bool transpose)
{
    return variable->dims[0] == 1 || (transpose && variable->dims[1] > 1);
}

static bool is_listed(struct texts names, const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.values[i], name) == 0)
            return true;
    return false;
}

/* Keeps the descriptions of the variables to read, and lists all that could be. */
static void choose_variables(struct matlab *matlab, mat_t *file, struct texts names,
                             GString *offered)
{
    g_autoptr(GString) others = g_string_new("");
    for (matvar_t *variable; (variable = Mat_VarReadNextInfo(file));) {
        if (is_series(variable))
            g_string_append_printf(offered, "%s%s (%zu x %zu)", offered->len ? ", " : "",
                                   variable->name, variable->dims[0], variable->dims[1]);
        else if (variable->name && *variable->name)
            g_string_append_printf(others, "%s%s", others->len ? ", " : "", variable->name);
        if (is_series(variable) && (names.count == 0 || is_listed(names, variable->name)))
            g_ptr_array_add(matlab->variables, variable);
        else
            Mat_VarFree(variable);
    }
    if (*complaint)
        matlab->table.warning = g_strdup_printf("a part of the file cannot be read: %s", complaint);
    else if (others->len && names.count == 0)
        matlab->table.warning =
            g_strdup_printf("not read, being no numeric vectors or matrices: %s", others->str);
}

static bool measure(struct matlab *matlab, const struct table_settings *settings,
                    const char *offered, size_t *width, struct error *error)
{
    if (!*offered)
        return error_input(error, "there is no data: no variable is a numeric vector or matrix; "
                                  "save the fields of a struct with save(FILE, '-struct', NAME), "
                                  "and an object, such as a table, as numbers with table2array");
    if (matlab->variables->len < settings->variables.count)
        return error_input(error, "not all of `variables` are in the file, which has %s", offered);
    for (size_t i = 0; i < matlab->variables->len; i++) {
        const matvar_t *variable = matlab->variables->pdata[i];
        const size_t axis = time_axis(variable, settings->transpose);
        const size_t trial_rows =
            settings->rows_are_trials ? variable->dims[!settings->transpose] : 0;
        const size_t rows = trial_rows ? min_count(variable->dims[0], UINT32_MAX) *
                                             min_count(variable->dims[1], UINT32_MAX)
                                       : variable->dims[axis];
        if (i > 0 && (rows != matlab->rows || trial_rows != matlab->table.trial_rows))
            return error_input(error,
                               "the variables differ in length: %s; choose with `variables`, "
                               "or set transpose: true if time runs along the rows",
                               offered);
        matlab->rows = rows;
        matlab->table.trial_rows = trial_rows;
        *width += (trial_rows ? 1 : min_count(variable->dims[!axis], UINT16_MAX)) *
                  (variable->isComplex ? 2 : 1);
    }
    if (*width > TABLE_MAX_COLUMNS)
        return error_input(error,
                           "more than %d columns, which is the limit: %s; if time runs along "
                           "the rows, set transpose: true",
                           TABLE_MAX_COLUMNS, offered);
    if (matlab->rows > TABLE_MAX_LOADED / max_count(*width, 1))
        return error_input(error,
                           "more than %u numbers, the limit for a MATLAB file; choose fewer "
                           "`variables`, or write raw binary with fwrite",
                           TABLE_MAX_LOADED);
    return true;
}

static size_t add_series(struct matlab *matlab, const matvar_t *variable, bool transpose,
                         size_t index)
{
    const struct dtype type = type_of(variable);
    const bool trials = matlab->table.trial_rows;
    const size_t axis = trials ? !transpose : time_axis(variable, transpose);
    const size_t columns = trials ? 1 : variable->dims[!axis];
    const size_t steps[2] = {type.size, type.size * variable->dims[0]};
    const mat_complex_split_t *split = variable->isComplex ? variable->data : NULL;
    for (size_t i = 0; i < columns; i++) {
        for (int imaginary = 0; imaginary <= (split != NULL); imaginary++, index++) {
            const char *values = !split ? variable->data : imaginary ? split->Im : split->Re;
            matlab->series[index] =
                (struct matlab_column){type, values + i * steps[!axis], steps[axis], steps[!axis]};
            g_autoptr(GString) name = g_string_new(variable->name);
            if (columns > 1)
                g_string_append_printf(name, "[%zu]", i);
            if (split)
                g_string_append(name, imaginary ? ".imag" : ".real");
            table_name_column(&matlab->table, index, name->str);
        }
    }
    return index;
}

/* From the next row on, within one trial. */
static void convert(const struct matlab *matlab, size_t column, size_t count, double *out,
                    size_t step)
{
    const struct matlab_column *series = &matlab->series[column];
    const size_t length = matlab->table.trial_rows ?: matlab->rows;
    const char *from = series->values + matlab->row / length * series->trial_step +
                       matlab->row % length * series->step;
    const size_t run = series->step == series->type.size ? count : 1;
    for (size_t i = 0; i < count; i += run)
        dtype_convert(series->type, from + i * series->step, run, out + i * step, step);
}

static bool load(struct matlab *matlab, mat_t *file, const struct table_settings *settings,
                 struct error *error)
{
    g_autoptr(GString) offered = g_string_new("");
    choose_variables(matlab, file, settings->variables, offered);
    if (*complaint && offered->len == 0)
        return damaged(error);
    size_t width = 0;
    if (!measure(matlab, settings, offered->str, &width, error))
        return false;
    table_add_columns(&matlab->table, width);
    matlab->series = g_new0(struct matlab_column, width);
    *complaint = '\0';
    for (size_t i = 0, index = 0; i < matlab->variables->len; i++) {
        matvar_t *variable = matlab->variables->pdata[i];
        if (Mat_VarReadDataAll(file, variable) != 0 || !variable->data || *complaint)
            return damaged(error);
        index = add_series(matlab, variable, settings->transpose, index);
    }
    double first_column[TIME_SAMPLE];
    const size_t count = min_count(matlab->table.trial_rows ?: matlab->rows, TIME_SAMPLE);
    convert(matlab, 0, count, first_column, 1);
    table_find_time(&matlab->table, first_column, count);
    return true;
}

static bool matlab_read(struct table *table, double *values, size_t limit, size_t *count,
                        struct error *error)
{
    (void)error;
    struct matlab *matlab = CONTAINER_OF(table, struct matlab, table);
    *count = min_count(table_limit_to_trial(table, matlab->row, limit), matlab->rows - matlab->row);
    for (size_t i = 0; *count && i < table->width; i++)
        convert(matlab, i, *count, values + i, table->width);
    matlab->row += *count;
    table->ended = *count == 0;
    return true;
}

static void matlab_free(struct table *table)
{
    struct matlab *matlab = CONTAINER_OF(table, struct matlab, table);
    g_ptr_array_unref(matlab->variables);
    g_free(matlab->series);
    g_free(matlab);
}

static bool open_and_load(struct matlab *matlab, const struct input *input,
                          const struct table_settings *settings, struct error *error)
{
    if (input->size == COUNT_UNSET)
        return error_input(error, "a MATLAB file cannot be read from a pipe");
    *complaint = '\0';
    Mat_LogInitFunc("reservoird", (void *)note_complaint); /* its type differs among versions */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", input->descriptor);
    mat_t *file = is_whole(input) ? Mat_Open(path, MAT_ACC_RDONLY) : NULL;
    if (!file)
        return damaged(error);
    const bool loaded = load(matlab, file, settings, error);
    Mat_Close(file);
    return loaded;
}

struct table *matlab_open(struct input *input, const struct table_settings *settings,
                          struct error *error)
{
    static const struct table_ops ops = {.read = matlab_read, .free = matlab_free};
    static GMutex library; /* neither libmatio nor HDF5 is safe among threads */
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&library);
    struct matlab *matlab = g_new0(struct matlab, 1);
    matlab->table = (struct table){.ops = &ops, .format = g_strdup("MATLAB")};
    matlab->variables = g_ptr_array_new_with_free_func((GDestroyNotify)Mat_VarFree);
    if (!open_and_load(matlab, input, settings, error)) {
        table_close(&matlab->table);
        return NULL;
    }
    input_free(input);
    if (!settings->transpose)
        table_check_orientation(&matlab->table, matlab->rows);
    return &matlab->table;
}
