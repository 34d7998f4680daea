/* The arrays of a container, side by side as a table. They are held in memory as they were stored,
 * since a compressed array can only be read from its beginning. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/memory.h"
#include "drivers/table/format.h"
#include "drivers/table/variables.h"

/* Where the numbers of one array lie. Steps and offsets are in bytes. */
struct grid {
    const char *values;
    struct dtype type; /* a real one: a complex number is two columns */
    size_t trial_step, row_step;
    size_t *offsets; /* of each column */
    bool adjacent;   /* the columns are */
    bool in_order;   /* each row lies in one piece, just after the one before */
};

struct array_table {
    struct table table;
    struct variables variables;
    bool transpose;
    GArray *grids; /* for each variable in turn: one, or one for each trial of a list */
    uint64_t trial, row;
};

static struct grid grid_of(const struct array *array, const struct axes *axes,
                           const struct variable *variable)
{
    const size_t parts = array->type.kind == 'c' ? 2 : 1;
    struct grid grid = {array->values,
                        array->type,
                        variable->time_axis ? axes->step[0] : 0,
                        variable->per_trial ? 0 : axes->step[variable->time_axis],
                        g_new(size_t, variable->columns),
                        true};
    if (parts == 2)
        grid.type = (struct dtype){'f', array->type.size / 2, array->type.swapped};
    for (size_t i = 0; i < variable->columns; i++) {
        grid.offsets[i] = i % parts * grid.type.size;
        /* The last axis runs fastest, as in NumPy's reshape, however the array is stored. */
        for (size_t axis = axes->rank, rest = i / parts; axis-- > variable->time_axis + 1;) {
            grid.offsets[i] += rest % axes->length[axis] * axes->step[axis];
            rest /= axes->length[axis];
        }
        grid.adjacent &= grid.offsets[i] == i * grid.type.size;
    }
    grid.in_order = grid.row_step == variable->columns * grid.type.size &&
                    (!grid.trial_step || grid.trial_step == grid.row_step * axes->length[1]);
    return grid;
}

static void convert(const struct grid *grid, const char *from, size_t rows, size_t columns,
                    double *out, size_t width)
{
    if (grid->row_step == grid->type.size)
        for (size_t i = 0; i < columns; i++)
            dtype_convert(grid->type, from + grid->offsets[i], rows, out + i, width);
    for (size_t row = 0; grid->row_step != grid->type.size && row < rows; row++)
        for (size_t i = 0, run = grid->adjacent ? columns : 1; i < columns; i += run)
            dtype_convert(grid->type, from + row * grid->row_step + grid->offsets[i], run,
                          out + row * width + i, 1);
}

/* Rows are read once, so a large array gives its memory back as they go. */
static void release(const struct grid *grid, const char *from, size_t rows)
{
    const uintptr_t first = round_up((uintptr_t)grid->values, HUGE_PAGE);
    const uintptr_t start = max_count((uintptr_t)from / HUGE_PAGE * HUGE_PAGE, first);
    const uintptr_t end = ((uintptr_t)from + rows * grid->row_step) / HUGE_PAGE * HUGE_PAGE;
    if (grid->in_order && end > start)
        madvise((char *)grid->values + (start - (uintptr_t)grid->values), end - start,
                MADV_DONTNEED);
}

static uint64_t rows_of_trial(const struct array_table *self)
{
    const struct variable *lead = &self->variables.lead;
    return variable_axes(lead, self->trial, self->transpose).length[lead->time_axis];
}

static bool read_rows(struct table *table, double *values, size_t limit, size_t *count,
                      struct error *error)
{
    (void)error;
    struct array_table *self = CONTAINER_OF(table, struct array_table, table);
    table->ended = self->trial == self->variables.lead.trials;
    if (table->ended)
        return true;
    const uint64_t rows = rows_of_trial(self);
    *count = min_count(limit, rows - self->row);
    table->trial_began = table->in_trials && self->row == 0;
    const struct grid *grids = (struct grid *)self->grids->data;
    for (size_t i = 0; i < self->variables.chosen->len; i++) {
        const struct variable *variable =
            &g_array_index(self->variables.chosen, struct variable, i);
        const bool list = variable->array->kind == ARRAY_LIST;
        const struct grid *grid = list ? &grids[self->trial] : grids;
        const char *from =
            grid->values + self->trial * grid->trial_step + self->row * grid->row_step;
        convert(grid, from, *count, variable->columns, values, table->width);
        release(grid, from, *count);
        values += variable->columns;
        grids += list ? variable->trials : 1;
    }
    self->row = (self->row + *count) % rows;
    self->trial += self->row == 0;
    return true;
}

static void array_table_free(struct table *table)
{
    struct array_table *self = CONTAINER_OF(table, struct array_table, table);
    for (size_t i = 0; i < self->grids->len; i++)
        g_free(g_array_index(self->grids, struct grid, i).offsets);
    g_array_unref(self->grids);
    g_array_unref(self->variables.chosen);
    g_free(self->variables.warning);
    g_free(self);
}

static bool load(struct container *container, struct array *array, struct error *error)
{
    if (array->values)
        return true;
    if (!array->parts) {
        if (!container->load(container, array, error))
            return false;
        array_decode_words(array);
        return true;
    }
    double *joined = array->values = g_new(double, array->parts->len);
    for (size_t i = 0; i < array->parts->len; i++) {
        struct array *part = array->parts->pdata[i];
        if (!load(container, part, error))
            return false;
        if (array->kind != ARRAY_LIST)
            dtype_convert(part->type, part->values, 1, &joined[i], 1);
    }
    return true;
}

static void name_columns(struct table *table, const struct variable *variable, size_t first)
{
    const struct array *array = variable->array;
    const struct array *model = array->kind == ARRAY_LIST ? array->parts->pdata[0] : array;
    const size_t parts = array->type.kind == 'c' ? 2 : 1;
    for (size_t i = 0; i < variable->columns; i++) {
        g_autoptr(GString) name = g_string_new(array->name);
        if (*array->name ? variable->columns > parts : parts == 2)
            g_string_append_printf(name, *array->name ? "[%zu]" : "%zu", i / parts);
        if (parts == 2)
            g_string_append(name, i % 2 ? ".imag" : ".real");
        table_name_column(table, first + i, name->str);
        table->columns[first + i].text = table->columns[first + i].words =
            model->kind == ARRAY_WORDS;
        table->columns[first + i].narrow = dtype_fits_float(array->type);
    }
}

static void find_time(struct array_table *self)
{
    const struct grid *grid = (struct grid *)self->grids->data;
    double first_column[TIME_SAMPLE];
    const size_t count = min_count(rows_of_trial(self), TIME_SAMPLE);
    convert(grid, grid->values, count, 1, first_column, 1);
    table_find_time(&self->table, first_column, count);
}

static bool load_variables(struct array_table *self, struct container *container,
                           struct error *error)
{
    struct table *table = &self->table;
    table_add_columns(table, self->variables.width);
    for (size_t i = 0, column = 0; i < self->variables.chosen->len; i++) {
        const struct variable *variable =
            &g_array_index(self->variables.chosen, struct variable, i);
        const struct array *array = variable->array;
        if (!load(container, variable->array, error))
            return false;
        for (size_t j = 0; j < (array->kind == ARRAY_LIST ? variable->trials : 1); j++) {
            const struct axes axes = variable_axes(variable, j, self->transpose);
            const struct grid grid = grid_of(
                array->kind == ARRAY_LIST ? array->parts->pdata[j] : array, &axes, variable);
            g_array_append_val(self->grids, grid);
        }
        name_columns(table, variable, column);
        column += variable->columns;
    }
    find_time(self);
    return true;
}

static struct table *open_arrays(struct container *container, const struct table_settings *settings,
                                 struct error *error)
{
    static const struct table_ops ops = {.read = read_rows, .free = array_table_free};
    struct array_table *self = g_new(struct array_table, 1);
    *self = (struct array_table){.table.ops = &ops,
                                 .transpose = settings->transpose,
                                 .grids = g_array_new(false, false, sizeof(struct grid))};
    struct table *table = &self->table;
    if (!variables_choose(&self->variables, container, settings, error) ||
        !load_variables(self, container, error)) {
        table_close(table);
        return NULL;
    }
    const struct dtype type = self->variables.lead.array->type;
    table->format = g_strdup(container->format);
    table->warning = g_strdup(container->warning ?: self->variables.warning);
    table->in_trials = self->variables.in_trials;
    table->length = table->in_trials ? 0 : rows_of_trial(self);
    table->rate = container->rate;
    table->full_scale = container->full_scale
                            ?: type.kind == 'i' ? ldexp(1, 8 * type.size - 1) - 1
                                                : 0;
    const struct variable *lead = &self->variables.lead;
    const struct axes axes = variable_axes(lead, 0, settings->transpose);
    table_take_axes(table, &axes, lead->time_axis, settings->transpose || table->in_trials);
    return table;
}

/* As the same sheet would be read if it were saved as text, with its titles, names and units. */
static struct table *open_sheet(struct container *container, const struct table_settings *settings,
                                struct error *error)
{
    struct array *sheet = variables_choose_sheet(container, settings, error);
    if (!sheet)
        return NULL;
    g_autofree char *text = g_steal_pointer(&sheet->values);
    const int descriptor = memfd_create("sheet", MFD_CLOEXEC);
    if (descriptor < 0 || pwrite(descriptor, text, sheet->place, 0) < (ssize_t)sheet->place) {
        error_runtime(error, "the sheet cannot be held in memory: %s", g_strerror(errno));
        close(descriptor);
        return NULL;
    }
    struct table_settings as_text = *settings;
    as_text.delimiter = DELIMITER_TAB;
    struct input *input = input_new(descriptor);
    struct table *table = input_require(input, 1, error) ? text_open(input, &as_text, error) : NULL;
    if (!table) {
        input_free(input);
        return NULL;
    }
    g_free(table->format);
    table->format = g_strdup_printf("%s, sheet \"%s\", data from row %ju", container->format,
                                    sheet->name, (uintmax_t)table->first_line);
    table->warning = g_strdup(container->warning);
    return table;
}

struct table *container_open(struct input *input, container_lister *list,
                             const struct table_settings *settings, struct error *error)
{
    if (input->size == COUNT_UNSET) {
        error_input(error, "this kind of file cannot be read from a pipe; give its path");
        return NULL;
    }
    /* Neither libmatio nor HDF5 is safe among threads. */
    static pthread_mutex_t libraries = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&libraries);
    struct container *container = g_new(struct container, 1);
    *container = (struct container){g_ptr_array_new(), .descriptor = input->descriptor};
    struct table *table = NULL;
    if (list(container, error) && container_check_count(container, error)) {
        const struct array *first = container->arrays->len ? container->arrays->pdata[0] : NULL;
        table = (first && first->kind == ARRAY_SHEET ? open_sheet : open_arrays)(container,
                                                                                 settings, error);
    }
    if (container->file)
        container->close(container->file);
    pthread_mutex_unlock(&libraries);
    if (!table) {
        container_free(container);
        return NULL;
    }
    table->container = container;
    input_free(input);
    return table;
}
