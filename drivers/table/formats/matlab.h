/* What the readers of MATLAB's two formats share. Arrays go by the names that MATLAB gives them:
 * run.x, takes{2}, runs(2).x. The last two are also parts of the lists takes and runs.x. */
#pragma once

#include "drivers/table/container.h"

#define MATLAB_MAX_DEPTH 32
#define MATLAB_SPARSE "a sparse matrix; save it as full(...)"
#define MATLAB_FUNCTION "a function handle, which holds no data"
#define MATLAB_OBJECT \
    "a MATLAB object, such as a table or a string, which only MATLAB can read; save its numbers " \
    "with table2array or double, and its words with cellstr"
#define MATLAB_NO_FIELDS "a struct without fields, which holds no data"
#define MATLAB_BAD_AXES "an array whose axes cannot be read; reshape it to a matrix"
#define MATLAB_TOO_DEEP "nested too deeply, or damaged; save its arrays as variables of their own"

struct matlab_name {
    char *own;
    char *list; /* the same without its last index, or NULL */
    int depth;
};

static inline void matlab_name_clear(struct matlab_name *name)
{
    g_free(name->own);
    g_free(name->list);
}

/* Of a field in one of `count` structs or, with no field, of a cell. Clear it after use. */
static inline struct matlab_name matlab_name_part(struct matlab_name whole, const char *field,
                                                  size_t index, size_t count)
{
    const char *above = !field || count > 1 ? whole.own : whole.list;
    return (struct matlab_name){!field ? g_strdup_printf("%s{%zu}", whole.own, index + 1)
                                : count > 1
                                    ? g_strdup_printf("%s(%zu).%s", whole.own, index + 1, field)
                                    : g_strdup_printf("%s.%s", whole.own, field),
                                above ? g_strjoin(".", above, field, NULL) : NULL, whole.depth + 1};
}

/* A matrix of letters has a word in each row. Its letters count against the limit. */
static inline void matlab_describe_words(struct array *array)
{
    array->kind = ARRAY_WORDS;
    array->type = (struct dtype){'f', sizeof(double)};
    array->rank = 1;
    array->shape[0] = max_count(array->shape[0], array->shape[1] == 0);
    array->letters = array->shape[1];
}
