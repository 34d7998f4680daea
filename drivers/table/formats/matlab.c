/* MATLAB's .mat files, before version 7.3. */
#include "drivers/table/formats/matlab.h"

#include <math.h>
#include <matio.h>
#include <string.h>
#include <unistd.h>

#include "drivers/table/formats/matlab_check.h"
#include "drivers/table/words.h"

struct matlab {
    mat_t *file;
    GPtrArray *variables; /* of matvar_t; the arrays' handles lie in them */
    GArray *packed;       /* of struct element, for each of them */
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
    return matlab_damaged(*complaint ? complaint : "it cannot be read to its end", error);
}

static void describe(struct array *array, const matvar_t *variable)
{
    static const struct dtype types[] = {
        [MAT_C_DOUBLE] = {'f', 8}, [MAT_C_SINGLE] = {'f', 4}, [MAT_C_INT8] = {'i', 1},
        [MAT_C_UINT8] = {'u', 1},  [MAT_C_INT16] = {'i', 2},  [MAT_C_UINT16] = {'u', 2},
        [MAT_C_INT32] = {'i', 4},  [MAT_C_UINT32] = {'u', 4}, [MAT_C_INT64] = {'i', 8},
        [MAT_C_UINT64] = {'u', 8},
    };
    const size_t class = variable->class_type;
    array->column_major = true;
    array->type = class < LENGTH_OF(types) ? types[class] : (struct dtype)
    {
        0
    };
    for (; variable->dims && (int)array->rank < MIN(variable->rank, NPY_MAX_AXES); array->rank++)
        array->shape[array->rank] = variable->dims[array->rank];
    const char *problem = NULL;
    if (class == MAT_C_SPARSE)
        problem = MATLAB_SPARSE;
    else if (class == MAT_C_FUNCTION)
        problem = MATLAB_FUNCTION;
    else if (class == MAT_C_OBJECT || class == MAT_C_OPAQUE)
        problem = MATLAB_OBJECT;
    else if (variable->rank > NPY_MAX_AXES || array->rank < 2 ||
             (class == MAT_C_CHAR && array->rank > 2))
        problem = MATLAB_BAD_AXES;
    else if (class != MAT_C_CHAR && !array->type.size && array_size(array) > 0)
        problem = MATLAB_TOO_DEEP;
    array->problem = g_strdup(problem);
    array->type = array->type.size ? array->type : types[MAT_C_DOUBLE];
    if (class == MAT_C_CHAR && !problem)
        matlab_describe_words(array);
    else if (variable->isComplex)
        array->type = (struct dtype){'c', 2 * sizeof(double)};
}

static size_t elements(const matvar_t *variable)
{
    if (!variable->dims || !variable->data)
        return 0;
    double count = 1;
    for (int i = 0; i < variable->rank; i++)
        count *= (double)variable->dims[i];
    return (size_t)fmin(count, CONTAINER_MAX_ARRAYS + 1);
}

static void add_variable(struct container *container, matvar_t *variable, struct matlab_name name)
{
    const bool cell = variable->class_type == MAT_C_CELL;
    const size_t fields =
        variable->class_type == MAT_C_STRUCT ? Mat_VarGetNumberOfFields(variable) : 0;
    const size_t count = (cell || fields) && name.depth < MATLAB_MAX_DEPTH ? elements(variable) : 0;
    if (count == 0) {
        struct array *array = container_add(container, name.own);
        array->list = g_strdup(name.list);
        array->handle = variable;
        array->place = ((struct matlab *)container->file)->variables->len - 1;
        describe(array, variable);
        if (variable->class_type == MAT_C_STRUCT && !fields) {
            g_free(array->problem);
            array->problem = g_strdup(MATLAB_NO_FIELDS);
        }
    }
    char *const *names = fields ? Mat_VarGetStructFieldnames(variable) : NULL;
    for (size_t i = 0; i < count * MAX(fields, 1) && container->arrays->len <= CONTAINER_MAX_ARRAYS;
         i++) {
        matvar_t *part = ((matvar_t **)variable->data)[i];
        struct matlab_name own =
            cell ? matlab_name_part(name, NULL, i, count)
                 : matlab_name_part(name, names ? names[i % fields] ?: "" : "", i / fields, count);
        static size_t nothing[2];
        static matvar_t empty = {.rank = 2, .dims = nothing};
        add_variable(container, part ?: &empty, own);
        matlab_name_clear(&own);
    }
}

static bool load_words(struct array *array, const matvar_t *variable, struct error *error)
{
    const size_t rows = array->shape[0], letters = array->letters;
    double *values = array->values = g_new(double, rows);
    array->letters = 0;
    /* Whatever the coding, a letter counts once, and the letters lie column by column. */
    const size_t size = variable->data_type == MAT_T_UTF8 ? 1 : Mat_SizeOf(variable->data_type);
    g_autofree gunichar *decoded = NULL;
    glong count = size ? (glong)(variable->nbytes / size) : 0;
    if (variable->data_type == MAT_T_UTF8 && letters)
        decoded = g_utf8_to_ucs4(variable->data, count, NULL, &count, NULL);
    if (letters && ((size_t)count < rows * letters || size > 4 ||
                    (variable->data_type == MAT_T_UTF8 && !decoded)))
        return error_input(error, "the text in \"%s\" is damaged; save it again", array->name);
    g_autoptr(GString) word = g_string_new("");
    for (size_t row = 0; row < rows; row++) {
        g_string_truncate(word, 0);
        for (size_t i = row; i < rows * letters; i += rows) {
            double letter = decoded ? decoded[i] : 0;
            if (!decoded)
                dtype_convert((struct dtype){'u', size}, (char *)variable->data + i * size, 1,
                              &letter, 1);
            g_string_append_unichar(word, (gunichar)letter);
        }
        values[row] = word_value(word->str);
    }
    return true;
}

static bool load_variable(struct container *container, struct array *array, struct error *error)
{
    const struct matlab *matlab = container->file;
    matvar_t *variable = array->handle;
    const bool empty = array->kind == ARRAY_WORDS && !array->letters;
    struct element *element = array->place < matlab->packed->len
                                  ? &g_array_index(matlab->packed, struct element, array->place)
                                  : &(struct element){0};
    if (!matlab_check_element(container->descriptor, element, error))
        return false;
    *complaint = '\0';
    if (!empty && !variable->data &&
        (Mat_VarReadDataAll(matlab->file, variable) != 0 || !variable->data || *complaint))
        return damaged(error);
    if (array->kind == ARRAY_WORDS)
        return load_words(array, variable, error);
    struct array real = {0};
    describe(&real,
             &(matvar_t){.class_type = variable->class_type, .rank = 2, .dims = variable->dims});
    if (variable->nbytes < array_size(array) * real.type.size)
        return damaged(error);
    if (!variable->isComplex) {
        array->values = g_steal_pointer(&variable->data);
        return true;
    }
    const mat_complex_split_t *split = variable->data;
    double *values = array->values = g_malloc(array_stored_bytes(array));
    dtype_convert(real.type, split->Re, array_size(array), values, 2);
    dtype_convert(real.type, split->Im, array_size(array), values + 1, 2);
    return true;
}

static void close_matlab(void *file)
{
    struct matlab *matlab = file;
    g_ptr_array_unref(matlab->variables);
    g_array_unref(matlab->packed);
    Mat_Close(matlab->file);
    g_free(matlab);
}

bool matlab_list(struct container *container, struct error *error)
{
    *complaint = '\0';
    Mat_LogInitFunc("reservoird", (void *)note_complaint); /* its type differs among versions */
    g_autoptr(GArray) packed = g_array_new(false, false, sizeof(struct element));
    if (!matlab_check_file(container->descriptor, packed, error))
        return false;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", container->descriptor);
    mat_t *file = Mat_Open(path, MAT_ACC_RDONLY);
    if (!file)
        return damaged(error);
    const struct matlab matlab = {file, g_ptr_array_new_with_free_func((GDestroyNotify)Mat_VarFree),
                                  g_steal_pointer(&packed)};
    container->file = g_memdup2(&matlab, sizeof matlab);
    container->format = g_strdup("MATLAB");
    container->load = load_variable;
    container->close = close_matlab;
    for (matvar_t *variable; container->arrays->len <= CONTAINER_MAX_ARRAYS &&
                             (variable = Mat_VarReadNextInfo(file));) {
        g_ptr_array_add(matlab.variables, variable);
        const bool named = variable->name && (unsigned char)*variable->name > ' ';
        /* libmatio does not find an object's name. Another variable without one holds the insides
         * of the file's objects. */
        if (named || variable->class_type == MAT_C_OPAQUE)
            add_variable(container, variable,
                         (struct matlab_name){named ? variable->name : "(object)"});
        else if (variable->class_type != MAT_C_UINT8)
            container_add(container, "(variable)")->problem =
                g_strdup("damaged, or not stored as MATLAB would; load it in the program that "
                         "wrote it, and save it again as .npz or HDF5");
    }
    /* Version 4 has no lengths to check, but nor is it compressed. */
    for (size_t i = 0; Mat_GetVersion(file) == MAT_FT_MAT4 && i < container->arrays->len; i++) {
        const struct array *array = container->arrays->pdata[i];
        if (!array->problem &&
            array_size(array) > (uint64_t)lseek(container->descriptor, 0, SEEK_END))
            return matlab_damaged("an array is larger than the file", error);
    }
    if (*complaint)
        container->warning = g_strdup_printf("a part of the file cannot be read: %s", complaint);
    return !*complaint || container->arrays->len || damaged(error);
}
