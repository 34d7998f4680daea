/* Zip archives: NumPy's .npz, which holds a .npy file for each array, and workbooks. */
#include "drivers/table/formats/archive.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool damaged(const char *cause, struct error *error)
{
    return error_input(error, "the archive is truncated or damaged (%s); save or copy it again",
                       cause);
}

zip_file_t *member_open(zip_t *archive, uint64_t index, uint64_t *size, struct error *error)
{
    zip_stat_t status;
    zip_file_t *member =
        zip_stat_index(archive, index, 0, &status) == 0 ? zip_fopen_index(archive, index, 0) : NULL;
    if (member)
        *size = status.size;
    else
        error_input(error, "a part of the archive cannot be read (%s); save it again",
                    zip_strerror(archive));
    return member;
}

bool member_read(zip_file_t *member, void *bytes, uint64_t *size, struct error *error)
{
    const zip_int64_t count = zip_fread(member, bytes, *size);
    *size = MAX(count, 0);
    return count >= 0 || damaged(zip_file_strerror(member), error);
}

static bool read_exactly(zip_file_t *member, void *bytes, uint64_t size, struct error *error)
{
    uint64_t count = size;
    return member_read(member, bytes, &count, error) &&
           (count == size || damaged("an array ends early", error));
}

static bool describe(struct array *array, zip_file_t *member, uint64_t size, struct error *error)
{
    g_autofree char *header = g_malloc(NPY_MAX_HEADER_SIZE);
    if (!read_exactly(member, header, NPY_PREFIX_SIZE, error))
        return false;
    const size_t length = CLAMP(npy_header_size(header), NPY_PREFIX_SIZE, NPY_MAX_HEADER_SIZE);
    if (!read_exactly(member, header + NPY_PREFIX_SIZE, length - NPY_PREFIX_SIZE, error) ||
        !array_describe_npy(array, header, length, error))
        return false;
    return array->problem || size - length == array_stored_bytes(array) ||
           damaged("an array's size is not what its header says", error);
}

static bool load_npy(struct container *container, struct array *array, struct error *error)
{
    uint64_t size, beyond = 1;
    zip_file_t *member =
        member_open(container->file, GPOINTER_TO_SIZE(array->handle), &size, error);
    if (!member)
        return false;
    static char header[NPY_MAX_HEADER_SIZE]; /* one container is read at a time */
    array_allocate(array);
    /* The checksum is tested by the read that finds the end. */
    const bool ok = read_exactly(member, header, array->place, error) &&
                    read_exactly(member, array->values, array_stored_bytes(array), error) &&
                    member_read(member, &(char){0}, &beyond, error) &&
                    (beyond == 0 || damaged("an array is longer than it says", error));
    zip_fclose(member);
    return ok;
}

static bool add_member(struct container *container, uint64_t index, const char *file,
                       struct error *error)
{
    g_autofree char *name = g_strndup(file, strlen(file) - strlen(".npy"));
    struct array *array = container_add(container, name);
    array->handle = GSIZE_TO_POINTER(index);
    uint64_t size;
    zip_file_t *member = member_open(container->file, index, &size, error);
    const bool ok = member && describe(array, member, size, error);
    if (member)
        zip_fclose(member);
    if (!ok)
        error_prefix(error, "\"%s\": ", array->name);
    return ok;
}

static bool npz_list(struct container *container, struct error *error)
{
    const char *other = "an archive, but of no .npy arrays; unpack it first";
    container->format = g_strdup(".npz");
    container->load = load_npy;
    for (zip_int64_t i = 0; i < zip_get_num_entries(container->file, 0); i++) {
        const char *file = zip_get_name(container->file, i, 0) ?: "";
        if (g_str_has_suffix(file, "data.pkl"))
            other = "a file of PyTorch, which is a pickle; load it there, and save its tensors "
                    "with numpy.savez";
        if (g_str_equal(file, "content.xml") || g_str_equal(file, "xl/workbook.bin"))
            other = "an OpenDocument or .xlsb file; save it as .xlsx or CSV";
        if (g_str_has_suffix(file, ".npy") &&
            !(add_member(container, i, file, error) && container_check_count(container, error)))
            return false;
    }
    return container->arrays->len || error_input(error, "this is %s", other);
}

static void close_archive(void *archive)
{
    zip_discard(archive);
}

bool zip_list(struct container *container, struct error *error)
{
    const int descriptor = fcntl(container->descriptor, F_DUPFD_CLOEXEC, 3);
    int code = 0;
    container->file = zip_fdopen(descriptor, 0, &code);
    container->close = close_archive;
    if (!container->file) {
        close(descriptor);
        return damaged("its list of contents cannot be read", error);
    }
    const bool workbook = zip_name_locate(container->file, "xl/workbook.xml", 0) >= 0;
    return (workbook ? workbook_list : npz_list)(container, error);
}
