#include "drivers/table/container.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "core/memory.h"
#include "drivers/table/words.h"

static void array_free(void *pointer)
{
    struct array *array = pointer;
    g_clear_pointer(&array->parts, g_ptr_array_unref);
    g_free(array->name);
    g_free(array->list);
    g_free(array->problem);
    g_free(array->values);
    g_free(array);
}

struct array *container_add(struct container *container, const char *name)
{
    struct array *array = g_new0(struct array, 1);
    array->name = g_utf8_make_valid(name, -1);
    for (char *c = array->name; *c; c++)
        *c = g_ascii_iscntrl(*c) ? ' ' : *c;
    g_ptr_array_add(container->arrays, array);
    return array;
}

void container_free(struct container *container)
{
    if (!container)
        return;
    for (size_t i = 0; i < container->arrays->len; i++)
        array_free(container->arrays->pdata[i]);
    g_ptr_array_unref(container->arrays);
    g_free(container->format);
    g_free(container->warning);
    g_free(container);
}

bool container_check_count(const struct container *container, struct error *error)
{
    return container->arrays->len <= CONTAINER_MAX_ARRAYS ||
           error_input(error, "more than %d arrays, which is the limit; join them into larger ones",
                       CONTAINER_MAX_ARRAYS);
}

static uint64_t times(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static uint64_t product(const uint64_t *lengths, size_t first, size_t end)
{
    uint64_t size = 1;
    for (size_t i = first; i < end; i++)
        size = times(size, lengths[i]);
    return size;
}

uint64_t array_size(const struct array *array)
{
    return product(array->shape, 0, array->rank);
}

uint64_t axes_size(const struct axes *axes, size_t first)
{
    return product(axes->length, first, axes->rank);
}

uint64_t array_stored_bytes(const struct array *array)
{
    return times(array_size(array), times(array->type.size, array->letters ?: 1));
}

void array_allocate(struct array *array)
{
    const size_t size = min_count(array_stored_bytes(array), PTRDIFF_MAX);
    char *values = array->values = g_malloc0(size);
    /* Small pages would take as long to fault in as the reading itself. */
    const size_t ahead = -(uintptr_t)values % HUGE_PAGE;
    if (size > ahead + HUGE_PAGE)
        madvise(values + ahead, (size - ahead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

char *array_shape_text(const struct array *array)
{
    GString *text = g_string_new(array->rank                           ? ""
                                 : array->problem || !array->type.size ? "-"
                                                                       : "1");
    for (size_t i = 0; i < array->rank; i++)
        g_string_append_printf(text, "%s%" PRIu64, i ? " x " : "", array->shape[i]);
    return g_string_free(text, false);
}

char *array_type_text(const struct array *array)
{
    if (array->problem)
        return g_strdup(array->problem);
    if (array->kind == ARRAY_LIST) {
        g_autofree char *first = array_shape_text(array->parts->pdata[0]);
        return g_strdup_printf("arrays, each a trial; the first is %s", first);
    }
    return array->kind == ARRAY_NUMBERS ? dtype_name(array->type)
                                        : g_strdup(array->kind == ARRAY_WORDS ? "words" : "sheet");
}

bool array_describe_npy(struct array *array, const void *bytes, size_t size, struct error *error)
{
    struct npy_header header;
    if (!npy_header_describe(bytes, size, &header, error))
        return false;
    array->kind = header.letters ? ARRAY_WORDS : ARRAY_NUMBERS;
    array->type = header.type;
    array->letters = header.letters;
    array->rank = header.rank;
    memcpy(array->shape, header.shape, sizeof header.shape);
    array->column_major = header.fortran_order;
    array->problem = g_strdup(header.problem);
    array->place = header.size;
    return true;
}

static double decode_word(const struct array *array, const char *stored, GString *word)
{
    g_string_truncate(word, 0);
    if (array->type.size == 1)
        g_string_append_len(word, stored, (gssize)array->letters);
    for (size_t i = 0; array->type.size > 1 && i < array->letters; i++) {
        double letter;
        dtype_convert(array->type, stored + i * array->type.size, 1, &letter, 1);
        g_string_append_unichar(word, g_unichar_validate((gunichar)letter) ? letter : 0xfffd);
    }
    return word_value(word->str);
}

void array_decode_words(struct array *array)
{
    if (!array->letters)
        return;
    g_autoptr(GString) word = g_string_new("");
    g_autofree char *letters = array->values;
    const size_t count = array_size(array), size = array->letters * array->type.size;
    double *values = array->values = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = i && memcmp(letters + i * size, letters + (i - 1) * size, size) == 0
                        ? values[i - 1]
                        : decode_word(array, letters + i * size, word);
    array->type = (struct dtype){'f', sizeof(double)};
    array->letters = 0;
}

struct axes array_axes(const struct array *array, bool transpose, size_t kept)
{
    struct axes axes = {.length = {1, 1, 1}};
    for (size_t i = 0; i < array->rank; i++) {
        const size_t axis = transpose ? array->rank - 1 - i : i;
        if (array->shape[axis] == 1 && i >= kept)
            continue;
        axes.length[axes.rank] = array->shape[axis];
        axes.step[axes.rank++] = times(
            array->type.size, array->column_major ? product(array->shape, 0, axis)
                                                  : product(array->shape, axis + 1, array->rank));
    }
    return axes;
}
