/* Excel's .xlsx. A sheet becomes the text that Excel would save of it, but with every digit. */
#include <expat.h>
#include <string.h>

#include "drivers/table/formats/archive.h"

#define MAX_XML_BYTES (512u << 20) /* about ten million cells */
#define MAX_ROWS (1u << 20)        /* Excel's own */
#define MAX_CELL_BYTES 1024        /* of a longer text, the rest is dropped */
#define CHUNK_BYTES 65536

/* One pass over one XML file. */
struct pass {
    struct container *container;
    XML_Parser parser;
    struct error *error;
    bool failed;
    void (*start)(struct pass *pass, const char *tag, const char **attributes);
    void (*end)(struct pass *pass, const char *tag);
    GString *cell; /* the characters of the values and texts in this cell */
    bool in_value, phonetic;

    GHashTable *targets; /* the files, by the names of their relations */
    GPtrArray *strings;

    GString *text;
    size_t row, column, tabs, width; /* from 1; the tabs are those of this row so far */
    bool shared, quoted, formula, numbers;
};

#define FAIL(pass, ...) \
    ((pass)->failed = (pass)->failed || !error_input((pass)->error, __VA_ARGS__), \
     (void)XML_StopParser((pass)->parser, false))
#define DAMAGED "the workbook is damaged (%s); save it again"
#define TOO_LARGE "the sheet unpacks to more than %u MiB, which is the limit; save it as CSV"

static const char *without_prefix(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (g_str_equal(without_prefix(*attributes), name))
            return attributes[1];
    return "";
}

static void on_start(void *data, const char *name, const char **attributes)
{
    struct pass *pass = data;
    const char *tag = without_prefix(name);
    pass->phonetic |= g_str_equal(tag, "rPh");
    pass->in_value = (*tag == 'v' || *tag == 't') && !tag[1] && !pass->phonetic;
    if (pass->start && !pass->failed)
        pass->start(pass, tag, attributes);
}

static void on_end(void *data, const char *name)
{
    struct pass *pass = data;
    const char *tag = without_prefix(name);
    pass->in_value = false;
    pass->phonetic &= !g_str_equal(tag, "rPh");
    if (pass->end && !pass->failed)
        pass->end(pass, tag);
}

static void on_characters(void *data, const char *characters, int count)
{
    struct pass *pass = data;
    if (pass->in_value)
        g_string_append_len(pass->cell, characters,
                            (gssize)min_count(count, MAX_CELL_BYTES - pass->cell->len));
}

static void on_doctype(void *data, const char *name, const char *system, const char *public,
                       int has)
{
    (void)name, (void)system, (void)public, (void)has;
    FAIL((struct pass *)data, DAMAGED, "it defines entities, as no spreadsheet does");
}

static bool parse_member(struct pass *pass, zip_file_t *member, uint64_t left)
{
    for (uint64_t size = 1; size && !pass->failed; left -= size) {
        size = CHUNK_BYTES;
        void *chunk = XML_GetBuffer(pass->parser, CHUNK_BYTES);
        if (!chunk || !member_read(member, chunk, &size, pass->error) || size > left)
            return error_input(pass->error, DAMAGED, "a part of it cannot be unpacked");
        if (XML_ParseBuffer(pass->parser, (int)size, size == 0) != XML_STATUS_OK && !pass->failed)
            return error_input(pass->error, DAMAGED,
                               XML_ErrorString(XML_GetErrorCode(pass->parser)));
    }
    return !pass->failed;
}

static bool parse(struct pass *pass, const char *file,
                  void (*start)(struct pass *, const char *, const char **),
                  void (*end)(struct pass *, const char *))
{
    const zip_int64_t index = zip_name_locate(pass->container->file, file, ZIP_FL_NOCASE);
    if (index < 0)
        return error_input(pass->error, DAMAGED, "a part of it is missing");
    uint64_t size;
    zip_file_t *member = member_open(pass->container->file, index, &size, pass->error);
    if (!member)
        return false;
    pass->start = start;
    pass->end = end;
    pass->parser = XML_ParserCreate(NULL);
    XML_SetUserData(pass->parser, pass);
    XML_SetElementHandler(pass->parser, on_start, on_end);
    XML_SetCharacterDataHandler(pass->parser, on_characters);
    XML_SetStartDoctypeDeclHandler(pass->parser, on_doctype);
    const bool ok = size <= MAX_XML_BYTES
                        ? parse_member(pass, member, size)
                        : error_input(pass->error, TOO_LARGE, MAX_XML_BYTES >> 20);
    XML_ParserFree(pass->parser);
    zip_fclose(member);
    return ok;
}

static void note_relation(struct pass *pass, const char *tag, const char **attributes)
{
    const char *type = attribute(attributes, "Type"), *target = attribute(attributes, "Target");
    const bool strings = g_str_has_suffix(type, "/sharedStrings");
    if (g_str_equal(tag, "Relationship") && (strings || g_str_has_suffix(type, "/worksheet")))
        g_hash_table_insert(pass->targets, g_strdup(strings ? "" : attribute(attributes, "Id")),
                            *target == '/' ? g_strdup(target + 1)
                                           : g_strconcat("xl/", target, NULL));
}

static void note_sheet(struct pass *pass, const char *tag, const char **attributes)
{
    const char *id = attribute(attributes, "id");
    const char *file = *id ? g_hash_table_lookup(pass->targets, id) : NULL;
    if (!g_str_equal(tag, "sheet") || !file)
        return;
    struct array *sheet = container_add(pass->container, attribute(attributes, "name"));
    sheet->kind = ARRAY_SHEET;
    sheet->handle = (void *)g_intern_string(file);
    sheet->hidden = strstr(attribute(attributes, "state"), "idden");
    if (!container_check_count(pass->container, pass->error))
        pass->failed = XML_StopParser(pass->parser, false);
}

static void end_string(struct pass *pass, const char *tag)
{
    if (!g_str_equal(tag, "si"))
        return;
    g_ptr_array_add(pass->strings, g_strdup(pass->cell->str));
    g_string_truncate(pass->cell, 0);
}

/* Empty rows and cells are left out of the file, so each says where it is, as in "C7". */
static void start_row_or_cell(struct pass *pass, const char *tag, const char **attributes)
{
    const char *place = attribute(attributes, "r");
    if (g_str_equal(tag, "row")) {
        const uint64_t row = *place ? g_ascii_strtoull(place, NULL, 10) : pass->row + 1;
        if (row <= pass->row || row > MAX_ROWS)
            FAIL(pass, DAMAGED, "its rows are out of order");
        for (; !pass->failed && pass->row < row; pass->row++)
            if (pass->row)
                g_string_append_c(pass->text, '\n');
        pass->column = pass->tabs = 0;
    } else if (g_str_equal(tag, "c")) {
        size_t column = *place ? 0 : pass->column + 1;
        for (; g_ascii_isupper(*place) && column <= TEXT_MAX_COLUMNS; place++)
            column = 26 * column + *place - 'A' + 1;
        if (column <= pass->column || column > TEXT_MAX_COLUMNS || !pass->row)
            FAIL(pass, DAMAGED, "its cells are out of order");
        const char *type = attribute(attributes, "t");
        pass->column = column;
        pass->shared = g_str_equal(type, "s");
        pass->quoted = *type && !g_str_equal(type, "n");
        pass->formula = false;
        g_string_truncate(pass->cell, 0);
    } else {
        pass->formula |= g_str_equal(tag, "f");
    }
}

static void end_cell(struct pass *pass, const char *tag)
{
    if (!g_str_equal(tag, "c"))
        return;
    const char *value = pass->cell->str;
    guint64 index = 0;
    if (pass->shared && *value) {
        if (!g_ascii_string_to_unsigned(value, 10, 0, UINT32_MAX, &index, NULL) ||
            index >= pass->strings->len) {
            FAIL(pass, DAMAGED, "a text is missing");
            return;
        }
        value = pass->strings->pdata[index];
    }
    /* A library that writes formulas does not work them out. That is no missing value. */
    if (pass->formula && !pass->quoted && !*value)
        value = "#FORMULA_NEVER_CALCULATED!";
    if (!*value)
        return;
    for (; pass->tabs + 1 < pass->column; pass->tabs++)
        g_string_append_c(pass->text, '\t');
    pass->numbers |= !pass->quoted;
    pass->width = max_count(pass->width, pass->column);
    const bool quoted =
        pass->quoted && (pass->column > 1 || !strchr("#%", *value) || strchr(value, '"'));
    g_string_append(pass->text, quoted ? "\"" : "");
    for (; *value; value++) {
        g_string_append_c(pass->text, g_ascii_iscntrl(*value) ? ' ' : *value);
        if (*value == '"')
            g_string_append_c(pass->text, '"');
    }
    g_string_append(pass->text, quoted ? "\"" : "");
    if (pass->text->len + pass->row * pass->width > MAX_XML_BYTES)
        FAIL(pass, TOO_LARGE, MAX_XML_BYTES >> 20);
}

/* Every row gets every column, and the empty rows at the end go. */
static void pad_rows(const struct pass *pass, struct array *sheet)
{
    GString *padded = g_string_sized_new(pass->text->len);
    const char *end = pass->text->str + pass->text->len;
    while (end > pass->text->str && end[-1] == '\n')
        end--;
    size_t cells = 1;
    for (const char *c = pass->text->str; c <= end; c++) {
        for (cells += *c == '\t'; (c == end || *c == '\n') && cells < pass->width; cells++)
            g_string_append_c(padded, '\t');
        cells = *c == '\n' ? 1 : cells;
        sheet->shape[0] += pass->width && (c == end || *c == '\n');
        g_string_append_c(padded, c == end ? '\n' : *c);
    }
    sheet->place = padded->len;
    sheet->type = (struct dtype){'f', pass->numbers ? sizeof(double) : 0};
    sheet->rank = 2;
    sheet->shape[1] = pass->width;
    sheet->values = g_string_free(padded, false);
}

static bool load_sheet(struct container *container, struct array *sheet, struct error *error)
{
    g_autoptr(GString) cell = g_string_new(""), text = g_string_new("");
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct pass pass = {container,          .error = error,     .cell = cell,
                        .targets = targets, .strings = strings, .text = text};
    if (!parse(&pass, "xl/_rels/workbook.xml.rels", note_relation, NULL))
        return false;
    const char *strings_file = g_hash_table_lookup(targets, "");
    if ((strings_file && !parse(&pass, strings_file, NULL, end_string)) ||
        !parse(&pass, sheet->handle, start_row_or_cell, end_cell))
        return false;
    pad_rows(&pass, sheet);
    return true;
}

bool workbook_list(struct container *container, struct error *error)
{
    g_autoptr(GString) cell = g_string_new("");
    g_autoptr(GHashTable) targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct pass pass = {container, .error = error, .cell = cell, .targets = targets};
    container->format = g_strdup("workbook");
    container->load = load_sheet;
    if (!parse(&pass, "xl/_rels/workbook.xml.rels", note_relation, NULL) ||
        !parse(&pass, "xl/workbook.xml", note_sheet, NULL))
        return false;
    return container->arrays->len || error_input(error, "there is no data: it has no worksheet");
}
