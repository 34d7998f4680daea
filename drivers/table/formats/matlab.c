/* MATLAB's .mat files. Arrays go by the names that MATLAB gives them: run.x, takes{2}, runs(2).x.
 * The last two are also parts of the lists takes and runs.x. */
#include <math.h>
#include <matio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "drivers/table/container.h"
#include "drivers/table/words.h"

#define HEADER_SIZE 128
#define MAX_DEPTH 32
#define CHUNK_BYTES ((size_t)65536)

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
    return error_input(error, "the MATLAB file is truncated or damaged (%s); save or copy it again",
                       *complaint ? complaint : "it cannot be read to its end");
}

static uint32_t in_order(uint32_t word, bool swapped)
{
    return swapped ? GUINT32_SWAP_LE_BE(word) : word;
}

/* A variable of a version 5 file. */
struct element {
    uint64_t offset;   /* of its compressed data, until that has been checked; otherwise 0 */
    uint64_t unpacked; /* the size that it claims */
    bool nested;       /* it is a struct or a cell, which libmatio unpacks just to list it */
};

static struct element peek(int descriptor, uint64_t offset, bool swapped)
{
    uint8_t packed[1024];
    uint32_t words[5] = {0}; /* the variable's tag, then the tag of its class, then that */
    uLongf size = sizeof words;
    const ssize_t count = pread(descriptor, packed, sizeof packed, (off_t)offset);
    (void)uncompress((Bytef *)words, &size, packed, MAX(count, 0));
    const uint8_t class = in_order(words[4], swapped);
    return (struct element){offset, round_up(in_order(words[1], swapped), 8) + 8,
                            class == MAT_C_CELL || class == MAT_C_STRUCT};
}

/* Nor does it always notice that a version 5 file was cut, so walk the lengths of its variables. */
static bool check_lengths(int descriptor, GArray *packed, struct error *error)
{
    uint16_t header[HEADER_SIZE / 2];
    if (pread(descriptor, header, HEADER_SIZE, 0) < HEADER_SIZE ||
        memcmp(header, "MATLAB 5.0", 10) != 0)
        return true;
    const bool swapped = header[LENGTH_OF(header) - 1] != ('M' << 8 | 'I');
    uint64_t offset = HEADER_SIZE, unpacked = 0;
    for (uint32_t tag[2]; pread(descriptor, tag, sizeof tag, (off_t)offset) == sizeof tag;) {
        const struct element element = in_order(tag[0], swapped) == MAT_T_COMPRESSED
                                           ? peek(descriptor, offset + sizeof tag, swapped)
                                           : (struct element){0};
        g_array_append_val(packed, element);
        unpacked += element.nested ? element.unpacked : 0;
        offset += sizeof tag + in_order(tag[1], swapped);
    }
    if (unpacked > CONTAINER_MAX_BYTES)
        return error_input(error, "its structs and cells unpack to more than 1 GiB, which is the "
                                  "limit; save only the fields that are needed, or use -v7.3");
    return offset == (uint64_t)lseek(descriptor, 0, SEEK_END) || damaged(error);
}

/* Nor does it unpack a variable as far as its checksum. */
static bool check_sum(int descriptor, struct element element, struct error *error)
{
    static Bytef buffer[2 * CHUNK_BYTES]; /* one container is read at a time */
    z_stream stream = {0};
    int result = inflateInit(&stream);
    while (result == Z_OK && stream.total_out <= element.unpacked) {
        if (stream.avail_in == 0) {
            const ssize_t size =
                pread(descriptor, buffer, CHUNK_BYTES, (off_t)(element.offset + stream.total_in));
            stream.next_in = buffer;
            stream.avail_in = MAX(size, 0);
        }
        stream.next_out = buffer + CHUNK_BYTES;
        stream.avail_out = CHUNK_BYTES;
        result = inflate(&stream, Z_NO_FLUSH);
    }
    g_strlcpy(complaint, stream.msg ?: "a variable is longer than it says", sizeof complaint);
    inflateEnd(&stream);
    return (stream.total_out <= element.unpacked &&
            (result == Z_STREAM_END || result == Z_BUF_ERROR)) ||
           damaged(error);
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
        problem = "a sparse matrix; save it as full(...)";
    else if (class == MAT_C_FUNCTION)
        problem = "a function handle, which holds no data";
    else if (class == MAT_C_OBJECT || class == MAT_C_OPAQUE ||
             (class == MAT_C_EMPTY && array_size(array) > 0))
        problem = "a MATLAB object, such as a table or a string, which only MATLAB can read; save "
                  "its numbers with table2array or double, and its words with cellstr";
    else if (variable->rank > NPY_MAX_AXES || array->rank < 2 ||
             (class == MAT_C_CHAR && array->rank > 2))
        problem = "an array whose axes cannot be read; reshape it to a matrix";
    else if (class == MAT_C_CHAR)
        array->kind = ARRAY_WORDS;
    else if (!array->type.size && array_size(array) > 0)
        problem = "nested too deeply, or damaged; save its arrays as variables of their own";
    array->problem = g_strdup(problem);
    array->type = array->type.size ? array->type : types[MAT_C_DOUBLE];
    if (array->kind == ARRAY_WORDS) {
        /* Each row is a word. Its letters count against the limit. */
        array->type = (struct dtype){'f', sizeof(double)};
        array->rank = 1;
        array->shape[0] = max_count(array->shape[0], array->shape[1] == 0);
        array->letters = array->shape[1];
    } else if (variable->isComplex && array->type.size) {
        array->type = (struct dtype){'c', 2 * sizeof(double)};
    }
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

/* `list` is the name without its last index, or NULL. */
static void add_variable(struct container *container, matvar_t *variable, const char *name,
                         const char *list, int depth)
{
    const bool cell = variable->class_type == MAT_C_CELL;
    const size_t fields =
        variable->class_type == MAT_C_STRUCT ? Mat_VarGetNumberOfFields(variable) : 0;
    const size_t count = (cell || fields) && depth < MAX_DEPTH ? elements(variable) : 0;
    if (count == 0) {
        struct array *array = container_add(container, name);
        array->list = g_strdup(list);
        array->handle = variable;
        array->place = ((struct matlab *)container->file)->variables->len - 1;
        describe(array, variable);
        if (variable->class_type == MAT_C_STRUCT && !fields) {
            g_free(array->problem);
            array->problem = g_strdup("a struct without fields, which holds no data");
        }
    }
    char *const *names = fields ? Mat_VarGetStructFieldnames(variable) : NULL;
    for (size_t i = 0; i < count * MAX(fields, 1) && container->arrays->len <= CONTAINER_MAX_ARRAYS;
         i++) {
        matvar_t *part = ((matvar_t **)variable->data)[i];
        const char *field = names ? names[i % fields] ?: "" : "";
        g_autofree char *own = cell ? g_strdup_printf("%s{%zu}", name, i + 1)
                               : count > 1
                                   ? g_strdup_printf("%s(%zu).%s", name, i / fields + 1, field)
                                   : g_strdup_printf("%s.%s", name, field);
        const char *above = cell || count > 1 ? name : list;
        g_autofree char *shared = above ? g_strjoin(".", above, cell ? NULL : field, NULL) : NULL;
        static size_t nothing[2];
        static matvar_t empty = {.rank = 2, .dims = nothing};
        add_variable(container, part ?: &empty, own, shared, depth + 1);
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
    if (element->offset && !check_sum(container->descriptor, *element, error))
        return false;
    element->offset = 0;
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
    if (!check_lengths(container->descriptor, packed, error))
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
         * of the file's objects, as does #subsystem#. */
        if (named ? *variable->name != '#' : variable->class_type == MAT_C_OPAQUE)
            add_variable(container, variable, named ? variable->name : "(object)", NULL, 0);
        else if (!named && variable->class_type != MAT_C_UINT8)
            container_add(container, "(variable)")->problem =
                g_strdup("damaged, or not stored as MATLAB would; load it in the program that "
                         "wrote it, and save it again as .npz or HDF5");
    }
    if (*complaint)
        container->warning = g_strdup_printf("a part of the file cannot be read: %s", complaint);
    return !*complaint || container->arrays->len || damaged(error);
}
