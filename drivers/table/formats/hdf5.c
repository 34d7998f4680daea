/* HDF5. A data set goes by its path, and each field of a table of records by PATH.FIELD. */
#include <string.h>
#include <unistd.h>

#include "drivers/table/formats/hdf5_sets.h"
#include "drivers/table/words.h"

bool hdf5_damaged(struct error *error)
{
    return error_input(error, "the HDF5 file is truncated or damaged, or another program is "
                              "writing it; close it there, or copy it again");
}

static void describe_type(struct array *array, hid_t type)
{
    const size_t size = H5Tget_size(type);
    const H5T_class_t class = H5Tget_class(type);
    array->type = (struct dtype){'f', class == H5T_FLOAT && size <= 4 ? 4 : 8};
    if (class == H5T_INTEGER && (size == 1 || size == 2 || size == 4 || size == 8))
        array->type = (struct dtype){H5Tget_sign(type) == H5T_SGN_2 ? 'i' : 'u', size};
    if (class == H5T_STRING)
        array->kind = ARRAY_WORDS;
    if (class == H5T_STRING && H5Tis_variable_str(type) <= 0) {
        array->type = (struct dtype){'u', 1};
        array->letters = size + 1;
    }
    if (class != H5T_INTEGER && class != H5T_FLOAT && class != H5T_ENUM && class != H5T_STRING)
        array->problem = g_strdup("made of lists, references or opaque data; save it as a plain "
                                  "array of numbers");
}

/* What lies in other files would be missing from the run's provenance, and may be missing. */
static char *find_storage_problem(hid_t set, hid_t type)
{
    const hid_t creation = H5Dget_create_plist(set);
    const char *problem = NULL;
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        problem = "stored in other files; name those, or copy it into one with h5repack";
    if (H5Pall_filters_avail(creation) <= 0)
        problem = "compressed with a filter that HDF5 lacks, such as lzf or blosc; save it with "
                  "compression=\"gzip\"";
    hsize_t chunk[H5S_MAX_RANK];
    double bytes = (double)H5Tget_size(type);
    const int rank =
        H5Pget_layout(creation) == H5D_CHUNKED ? H5Pget_chunk(creation, H5S_MAX_RANK, chunk) : 0;
    for (int i = 0; i < rank; i++)
        bytes *= (double)chunk[i];
    if (bytes > CONTAINER_MAX_BYTES)
        problem = "in chunks that unpack past the limit of 1 GiB; save it with smaller ones";
    H5Pclose(creation);
    return g_strdup(problem);
}

void hdf5_describe(struct array *array, hid_t set, hid_t type)
{
    const hid_t space = H5Dget_space(set), whole = H5Dget_type(set);
    hsize_t shape[H5S_MAX_RANK] = {0};
    const int rank = H5Sget_simple_extent_type(space) == H5S_NULL
                         ? 1
                         : H5Sget_simple_extent_dims(space, shape, NULL);
    for (; (int)array->rank < rank; array->rank++)
        array->shape[array->rank] = shape[array->rank];
    describe_type(array, type);
    array->problem = array->problem ?: find_storage_problem(set, whole);
    H5Tclose(whole);
    H5Sclose(space);
}

/* An array's `place` is the number of its field, from 1. */
static void add_data_set(struct container *container, hid_t set, const char *path)
{
    struct hdf5 *hdf5 = container->file;
    const hid_t type = H5Dget_type(set);
    const int fields = H5Tget_class(type) == H5T_COMPOUND ? H5Tget_nmembers(type) : 0;
    g_ptr_array_add(hdf5->paths, g_strdup(path));
    for (int field = fields > 0; field <= MAX(fields, 0); field++) {
        char *member = field ? H5Tget_member_name(type, field - 1) : NULL;
        g_autofree char *name = g_strjoin(".", path, member, NULL);
        H5free_memory(member);
        struct array *array = container_add(container, name);
        array->handle = hdf5->paths->pdata[hdf5->paths->len - 1];
        array->place = field;
        const hid_t own = field ? H5Tget_member_type(type, field - 1) : H5Tcopy(type);
        hdf5_describe(array, set, own);
        H5Tclose(own);
    }
    H5Tclose(type);
}

static herr_t visit(hid_t group, const char *path, const H5L_info_t *link, void *data)
{
    struct container *container = data;
    const bool here = link->type == H5L_TYPE_HARD;
    if (!here) {
        container_add(container, path)->problem =
            g_strdup("a link; name the data set that it leads to, in the file that holds it");
        return 0;
    }
    const hid_t object = H5Oopen(group, path, H5P_DEFAULT);
    if (object < 0)
        return -1;
    if (H5Iget_type(object) == H5I_DATASET)
        add_data_set(container, object, path);
    H5Oclose(object);
    return container->arrays->len > CONTAINER_MAX_ARRAYS;
}

hid_t hdf5_native_type(struct dtype type)
{
    const hid_t whole[][4] = {
        {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64},
        {H5T_NATIVE_INT8, H5T_NATIVE_INT16, H5T_NATIVE_INT32, H5T_NATIVE_INT64},
    };
    if (type.kind == 'f')
        return type.size == sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    return whole[type.kind == 'i'][__builtin_ctz(type.size)];
}

/* The type that HDF5 is to convert the array to. */
static hid_t type_in_memory(const struct array *array, hid_t set)
{
    const hid_t stored = H5Dget_type(set);
    const unsigned field = (unsigned)array->place - 1;
    hid_t type;
    if (array->kind == ARRAY_WORDS) {
        type = array->place ? H5Tget_member_type(stored, field) : H5Tcopy(stored);
        if (array->letters)
            H5Tset_size(type, array->letters);
    } else {
        type = H5Tcopy(hdf5_native_type(array->type));
    }
    if (array->place) {
        const hid_t record = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
        char *name = H5Tget_member_name(stored, field);
        H5Tinsert(record, name, 0, type);
        H5free_memory(name);
        H5Tclose(type);
        type = record;
    }
    H5Tclose(stored);
    return type;
}

static void replace_strings(struct array *array)
{
    g_autofree char **strings = array->values;
    double *values = array->values = g_new(double, array_size(array));
    for (size_t i = 0; i < array_size(array); i++) {
        values[i] = word_value(strings[i] ?: "");
        H5free_memory(strings[i]);
    }
}

static bool load_data_set(struct container *container, struct array *array, struct error *error)
{
    const struct hdf5 *hdf5 = container->file;
    const hid_t set = H5Dopen2(hdf5->file, array->handle, H5P_DEFAULT);
    const hid_t type = type_in_memory(array, set);
    array_allocate(array);
    const bool ok = H5Dread(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array->values) >= 0;
    if (ok && array->kind == ARRAY_WORDS && !array->letters)
        replace_strings(array);
    H5Tclose(type);
    H5Dclose(set);
    return ok || hdf5_damaged(error);
}

static void close_hdf5(void *file)
{
    struct hdf5 *hdf5 = file;
    H5Fclose(hdf5->file);
    g_ptr_array_unref(hdf5->paths);
    g_free(hdf5);
}

bool hdf5_list(struct container *container, struct error *error)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", container->descriptor);
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return hdf5_damaged(error);
    const struct hdf5 hdf5 = {file, g_ptr_array_new_with_free_func(g_free)};
    container->file = g_memdup2(&hdf5, sizeof hdf5);
    container->close = close_hdf5;
    char start[6];
    if (pread(container->descriptor, start, sizeof start, 0) == sizeof start &&
        memcmp(start, "MATLAB", sizeof start) == 0)
        return matlab73_list(container, error);
    container->format = g_strdup("HDF5");
    container->load = load_data_set;
    return H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit, container) >= 0 || hdf5_damaged(error);
}
