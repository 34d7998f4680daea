/* MATLAB's version 7.3: HDF5 with reversed axes, in which attributes give the classes. libmatio
 * stops at the first function handle, and takes the arrays of other writers for objects.
 * An array's `place` is the reference to its data set. */
#include <string.h>

#include "drivers/table/formats/hdf5_sets.h"
#include "drivers/table/formats/matlab.h"
#include "drivers/table/words.h"

#define NUMERIC "|double|single|logical|int8|uint8|int16|uint16|int32|uint32|int64|uint64|char|"

static void add_object(struct container *container, hobj_ref_t reference, struct matlab_name name);

static hid_t open_object(const struct container *container, hobj_ref_t reference)
{
    return H5Rdereference2(((struct hdf5 *)container->file)->file, H5P_DEFAULT, H5R_OBJECT,
                           &reference);
}

static bool is_full(const struct container *container)
{
    return container->arrays->len > CONTAINER_MAX_ARRAYS;
}

/* Empty if it has none. Release it with g_free. */
static char *class_of(hid_t object)
{
    const hid_t attribute = H5Aopen(object, "MATLAB_class", H5P_DEFAULT);
    const hid_t stored = H5Aget_type(attribute), type = H5Tcopy(stored),
                space = H5Aget_space(attribute);
    char fixed[64] = "", *variable = NULL;
    const bool varies = H5Tis_variable_str(type) > 0;
    if (H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1 &&
        (varies || H5Tset_size(type, sizeof fixed - 1) >= 0))
        H5Aread(attribute, type, varies ? (void *)&variable : fixed);
    char *class = g_strchomp(g_strdup(variable ?: fixed));
    H5free_memory(variable);
    H5Sclose(space);
    H5Tclose(type);
    H5Tclose(stored);
    H5Aclose(attribute);
    return class;
}

/* Adds the cells that a set of references leads to, or one field of each struct. False if it is no
 * such set. */
static bool add_referenced(struct container *container, hid_t set, struct matlab_name whole,
                           const char *field)
{
    const hid_t type = H5Dget_type(set), space = H5Dget_space(set);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    const bool refers = H5Tequal(type, H5T_STD_REF_OBJ) > 0 && count > 0;
    H5Sclose(space);
    H5Tclose(type);
    if (!refers)
        return false;
    if (count > CONTAINER_MAX_ARRAYS) {
        container_add(container, whole.own)->problem = g_strdup_printf(
            "made of more than %d arrays, which is the limit; join them", CONTAINER_MAX_ARRAYS);
        return true;
    }
    g_autofree hobj_ref_t *references = g_new0(hobj_ref_t, count);
    if (H5Dread(set, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, references) < 0)
        return false;
    for (size_t i = 0; i < (size_t)count && !is_full(container); i++) {
        struct matlab_name name = matlab_name_part(whole, field, i, count);
        add_object(container, references[i], name);
        matlab_name_clear(&name);
    }
    return true;
}

struct members {
    struct container *container;
    struct matlab_name whole; /* of the struct; at the top of the file, it has none */
};

/* In an array of structs, each field is a set of references with no class. */
static herr_t add_member(hid_t group, const char *field, const H5L_info_t *link, void *data)
{
    const struct members *members = data;
    struct container *container = members->container;
    hobj_ref_t reference = 0;
    if (*field == '#') /* what references lead to, and the insides of objects */
        return 0;
    if (link->type == H5L_TYPE_HARD)
        H5Rcreate(&reference, group, field, H5R_OBJECT, -1);
    const hid_t object = open_object(container, reference);
    if (!members->whole.own) {
        add_object(container, reference, (struct matlab_name){(char *)field});
    } else if (H5Aexists(object, "MATLAB_class") > 0 ||
               !add_referenced(container, object, members->whole, field)) {
        struct matlab_name name = matlab_name_part(members->whole, field, 0, 1);
        add_object(container, reference, name);
        matlab_name_clear(&name);
    }
    H5Oclose(object);
    return is_full(container);
}

static bool add_members(struct container *container, hid_t group, struct matlab_name whole)
{
    return H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member,
                      &(struct members){container, whole}) >= 0;
}

static void describe(struct array *array, hid_t set, bool letters)
{
    const hid_t type = H5Dget_type(set);
    const bool pair =
        H5Tget_member_index(type, "real") >= 0 && H5Tget_member_index(type, "imag") >= 0;
    hdf5_describe(array, set, pair ? H5T_NATIVE_DOUBLE : type);
    H5Tclose(type);
    for (size_t i = 0; i < array->rank / 2; i++) {
        const uint64_t length = array->shape[i];
        array->shape[i] = array->shape[array->rank - 1 - i];
        array->shape[array->rank - 1 - i] = length;
    }
    array->column_major = true;
    if (H5Aexists(set, "MATLAB_empty") > 0) { /* the set then holds the shape */
        array->rank = 2;
        array->shape[0] = array->shape[1] = 0;
    }
    if (array->kind == ARRAY_WORDS || (letters && array->rank != 2))
        array->problem = array->problem ?: g_strdup(MATLAB_BAD_AXES);
    else if (letters)
        matlab_describe_words(array);
    else if (pair)
        array->type = (struct dtype){'c', 2 * sizeof(double)};
}

static const char *find_problem(hid_t object, const char *class)
{
    g_autofree char *word = g_strconcat("|", class, "|", NULL);
    const bool nests = !*class || g_str_equal(class, "struct") || g_str_equal(class, "cell");
    if (H5Aexists(object, "MATLAB_sparse") > 0)
        return MATLAB_SPARSE;
    if (g_str_equal(class, "function_handle"))
        return MATLAB_FUNCTION;
    if (!nests && !strstr(NUMERIC, word) && H5Aexists(object, "MATLAB_empty") <= 0)
        return MATLAB_OBJECT;
    return object < 0 ? MATLAB_TOO_DEEP : NULL;
}

static void add_object(struct container *container, hobj_ref_t reference, struct matlab_name name)
{
    const hid_t object = open_object(container, reference);
    g_autofree char *class = class_of(object);
    const char *problem =
        name.depth > MATLAB_MAX_DEPTH ? MATLAB_TOO_DEEP : find_problem(object, class);
    const size_t before = container->arrays->len;
    if (!problem && H5Iget_type(object) == H5I_GROUP)
        problem = !add_members(container, object, name) ? MATLAB_TOO_DEEP
                  : container->arrays->len == before    ? MATLAB_NO_FIELDS
                                                        : NULL;
    else if (!problem)
        add_referenced(container, object, name, NULL);
    if (problem || container->arrays->len == before) {
        struct array *array = container_add(container, name.own);
        array->list = g_strdup(name.list);
        array->place = reference;
        array->problem = g_strdup(problem);
        if (!problem)
            describe(array, object, g_str_equal(class, "char"));
    }
    H5Oclose(object);
}

static bool load_words(struct array *array, hid_t set)
{
    const size_t rows = array->shape[0], count = array->letters;
    gunichar2 *letters = g_new0(gunichar2, (rows + 1) * count + 1), *row = letters + rows * count;
    double *values = array->values = g_new(double, rows);
    array->letters = 0;
    bool ok =
        !count || H5Dread(set, H5T_NATIVE_UINT16, H5S_ALL, H5S_ALL, H5P_DEFAULT, letters) >= 0;
    for (size_t i = 0; ok && i < rows; i++) {
        for (size_t j = 0; j < count; j++)
            row[j] = letters[j * rows + i];
        g_autofree char *word = g_utf16_to_utf8(row, (glong)count, NULL, NULL, NULL);
        values[i] = word_value(word ?: "");
        ok = word;
    }
    g_free(letters);
    return ok;
}

static bool load_numbers(struct array *array, hid_t set)
{
    const hid_t pair = H5Tcreate(H5T_COMPOUND, 2 * sizeof(double));
    H5Tinsert(pair, "real", 0, H5T_NATIVE_DOUBLE);
    H5Tinsert(pair, "imag", sizeof(double), H5T_NATIVE_DOUBLE);
    array_allocate(array);
    const bool ok = array_size(array) == 0 ||
                    H5Dread(set, array->type.kind == 'c' ? pair : hdf5_native_type(array->type),
                            H5S_ALL, H5S_ALL, H5P_DEFAULT, array->values) >= 0;
    H5Tclose(pair);
    return ok;
}

static bool load(struct container *container, struct array *array, struct error *error)
{
    const hid_t set = open_object(container, array->place);
    const bool ok = (array->kind == ARRAY_WORDS ? load_words : load_numbers)(array, set);
    H5Oclose(set);
    return ok || hdf5_damaged(error);
}

bool matlab73_list(struct container *container, struct error *error)
{
    container->format = g_strdup("MATLAB");
    container->load = load;
    return add_members(container, ((struct hdf5 *)container->file)->file,
                       (struct matlab_name){0}) ||
           hdf5_damaged(error);
}
