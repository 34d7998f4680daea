/* Delimited text. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "drivers/table/layout.h"
#include "drivers/table/number.h"
#include "drivers/table/words.h"

#define HEAD_SIZE (256u << 10)
#define HEAD_LINES 8 /* at least, however long they are */

struct text {
    struct table table;
    struct input *input;
    struct layout layout;
    bool plain;       /* every field is a column, and the delimiter is not the decimal mark */
    uint64_t line;    /* number of the one at input->next */
    const char *safe; /* the lines before this have ended */
    bool unfinished;  /* the file's last line had no ending */
    bool after_return;
    uint64_t empty_rows;  /* just before input->next: padding, unless more data follows */
    uint64_t first_blank; /* number of the first of them that is a blank line, or 0 */
    enum table_blank_lines blank_lines;
    bool worded;    /* a row has begun with a word, rather than a number or a date */
    bool trial_due; /* the next row begins one */
};

static struct span whole_lines(const struct text *text)
{
    return (struct span){text->input->next, text->safe};
}

static bool long_line(uint64_t number, struct span before, struct error *error)
{
    for (struct span line; line_take(&before, &line);)
        number++;
    return error_input(error,
                       "%" PRIu64 ": the line is longer than the limit of %d bytes; save one "
                       "row for each time step",
                       number, TABLE_MAX_LINE);
}

/* Call it after each fill. */
static bool find_whole_lines(struct text *text, struct error *error)
{
    struct input *input = text->input;
    if (text->after_return && input->next < input->end && *input->next == '\n')
        input->next++;
    text->after_return &= input->next == input->end;
    const char *end = input->end;
    while (end > input->next && end[-1] != '\n' && end[-1] != '\r')
        end--;
    if ((size_t)(input->end - end) > TABLE_MAX_LINE)
        return long_line(text->line, (struct span){input->next, end}, error);
    if (input->ended && end < input->end) {
        *input->end++ = '\n';
        end = input->end;
        text->unfinished = true;
    }
    text->safe = end;
    return true;
}

static bool refill(struct text *text, struct error *error)
{
    struct input *input = text->input;
    /* A read may have stopped between CR and LF. */
    text->after_return |=
        input->next == input->end && input->next > input->front && input->next[-1] == '\r';
    return input_fill(input, error) && find_whole_lines(text, error);
}

static const char *skip_spaces(const char *at, char delimiter)
{
    while (*at == ' ' || (*at == '\t' && delimiter == ' '))
        at++;
    return at;
}

/* The usual row: bare numbers. Returns the start of the next line, or NULL for any other row. */
static const char *parse_plain_row(const struct text *text, const char *at, double *row)
{
    const char delimiter = text->layout.dialect.delimiter, mark = text->layout.dialect.decimal_mark;
    for (size_t i = 0, last = text->table.width - 1;; i++) {
        const char *start = skip_spaces(at, delimiter);
        at = number_parse(start, mark, &row[i]);
        if (!at) {
            if ((start[0] | 0x20) != 'n' || start[1] != 'a' || (start[2] | 0x20) != 'n')
                return NULL;
            row[i] = NAN;
            at = start + 3;
        }
        if (i == last)
            break;
        if (*at++ != delimiter)
            return NULL;
    }
    while (*at == delimiter || *at == ' ')
        at++;
    at += *at == '\r' && at + 1 < text->safe;
    return *at == '\n' ? at + 1 : NULL;
}

static bool bad_cell(const struct text *text, size_t field, const struct cell *cell,
                     struct error *error)
{
    g_autofree char *whole = cell_text(cell);
    g_autofree char *shown = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), 40));
    for (char *c = shown; *c; c++)
        *c = g_ascii_iscntrl(*c) ? '?' : *c;
    const int column = field < text->layout.fields ? text->layout.columns[field] : FIELD_EMPTY;
    if (column < 0)
        error_input(error, "\"%s\" stands where the other rows have no column; mend the line",
                    shown);
    else if (cell->kind == CELL_NUMBER)
        error_input(error,
                    "\"%s\" in column \"%s\" does not use the decimal mark '%c'; mend it, "
                    "or set decimal: %s",
                    shown, text->table.columns[column].name, text->layout.dialect.decimal_mark,
                    cell->decimal_mark == ',' ? "comma" : "point");
    else
        error_input(error,
                    "\"%s\" in column \"%s\" is not a number; mend it (nan marks a missing "
                    "value)",
                    shown, text->table.columns[column].name);
    if (text->line < text->table.first_line + LAYOUT_SAMPLE)
        g_strlcat(error->text, ". If the data begins further down, set data_line",
                  sizeof error->text);
    error_prefix(error, "%" PRIu64 ":%zu: ", text->line, field + 1);
    return false;
}

static bool short_row(const struct text *text, size_t fields, struct error *error)
{
    const bool cut = text->unfinished;
    return error_input(error, "%" PRIu64 ":%zu: %sthe row ends after %zu of %zu columns; %s",
                       text->line, fields + 1, cut ? "truncated: " : "", fields,
                       text->layout.fields,
                       cut ? "remove this last line, or copy the file again"
                           : "mend it, or set skip_lines if it is part of a preamble");
}

static bool store_cell(const struct text *text, size_t field, const struct cell *cell, double *row)
{
    const struct table *table = &text->table;
    const int column = field < text->layout.fields ? text->layout.columns[field] : FIELD_EMPTY;
    if (column < 0)
        return column == FIELD_SETTINGS || span_length(cell->text) == 0;
    /* "none" and "null" are missing numbers, but may well be classes. */
    if (table->columns[column].words &&
        (cell->kind == CELL_WORD || (cell->kind == CELL_MISSING && span_length(cell->text) == 4 &&
                                     *cell->text.start != '#'))) {
        g_autofree char *word = cell_text(cell);
        row[column] = word_value(word);
        return true;
    }
    if (cell->kind == CELL_WORD && table->columns[column].key) {
        row[column] = (double)(XXH3_64bits(cell->text.start, span_length(cell->text)) >> 11);
        return true;
    }
    const bool good =
        cell->kind != CELL_WORD &&
        (!cell->decimal_mark || cell->decimal_mark == text->layout.dialect.decimal_mark);
    row[column] = good ? cell->value : NAN;
    return good || (table->wanted ? !table->wanted[column] : table->columns[column].text);
}

/* In a single column, nothing tells a rule of # from a cell that a spreadsheet filled with them. */
static bool is_comment(const struct text *text, struct span line)
{
    const bool filled = span_length(line) > 2 && strspn(line.start, "#") == span_length(line);
    return line_is_comment(line) && !(filled && text->layout.fields == 1);
}

/* A spreadsheet saves an empty cell of a single column as a blank line. */
static void note_blank_line(struct text *text)
{
    const bool single = text->layout.fields == 1;
    if (text->blank_lines == BLANK_LINES_AUTO && single && !text->first_blank)
        text->first_blank = text->line;
    text->empty_rows += text->blank_lines == BLANK_LINES_MISSING || text->first_blank;
    text->table.skipped += text->blank_lines == BLANK_LINES_SKIP && single;
}

/* One such row would outweigh all the others in a score. `cell` is the first of its row. */
static bool is_total(struct text *text, const struct cell *cell)
{
    const int column = text->layout.columns[0];
    if (text->worded || cell->kind != CELL_WORD || g_ascii_isdigit(*cell->text.start) ||
        (column >= 0 && (text->table.columns[column].words || text->table.columns[column].key)))
        return false;
    g_autofree char *word = cell_text(cell);
    text->worded = text->line == text->table.first_line ||
                   !regex_matches("(?i)^((grand )?total|sum|mean|average)s?:?$", word);
    return !text->worded;
}

/* Any line at all. *count goes up if it is a row of data. */
static bool parse_line(struct text *text, struct span line, double *row, size_t *count,
                       struct error *error)
{
    if (is_comment(text, line))
        return true;
    const bool blank = line_is_blank(line); /* as a row of empty cells between tabs is too */
    size_t field = 0, filled = 0;
    for (struct cell cell; cell_take(&line, text->layout.dialect.delimiter, &cell); field++) {
        if (field >= text->layout.fields && *cell.text.start == '#')
            break;
        if (field == 0 && is_total(text, &cell))
            return error_input(
                error, "%" PRIu64 ":1: this row sums up the others, and is no time step; remove it",
                text->line);
        if (!store_cell(text, field, &cell, row))
            return bad_cell(text, field, &cell, error);
        filled +=
            span_length(cell.text) > 0 || (cell.kind == CELL_MISSING && text->layout.fields == 1);
    }
    if (filled == 0 && text->blank_lines == BLANK_LINES_TRIAL)
        return text->trial_due = true;
    if (filled == 0 && field > 1 && (text->layout.fields > 1 || !blank)) {
        text->empty_rows++;
        return true;
    }
    if (filled == 0) {
        note_blank_line(text);
        return true;
    }
    if (text->first_blank)
        return error_input(error,
                           "%" PRIu64 ": a blank line in a single column could be a missing value "
                           "or nothing; set blank_lines: missing or skip",
                           text->first_blank);
    if (field < text->layout.fields)
        return short_row(text, field, error);
    ++*count;
    return true;
}

/* Empty rows among the data keep their place, or the rows after them would meet the wrong targets.
 */
static void give_empty_rows(struct text *text, double *values, size_t limit, size_t *count)
{
    const size_t rows = min_count(text->empty_rows, limit - *count), width = text->table.width;
    for (size_t i = 0; i < rows * width; i++)
        values[*count * width + i] = NAN;
    *count += rows;
    text->empty_rows -= rows;
}

/* Returns how many rows in a row were plain. */
static size_t parse_plain_rows(struct text *text, double *values, size_t limit)
{
    const char *at = text->input->next, *next;
    size_t count = 0;
    for (; count < limit && at < text->safe && (next = parse_plain_row(text, at, values));
         values += text->table.width, count++)
        at = next;
    text->input->next = (char *)at;
    text->line += count;
    return count;
}

static bool parse_rows(struct text *text, double *values, size_t limit, size_t *count,
                       struct error *error)
{
    const size_t width = text->table.width;
    for (;;) {
        if (text->plain && !text->empty_rows && !text->trial_due)
            *count += parse_plain_rows(text, values + *count * width, limit - *count);
        struct span rest = whole_lines(text), line;
        size_t found = 0;
        if (*count == limit || !line_take(&rest, &line))
            return true;
        if (!parse_line(text, line, values + *count * width, &found, error))
            return *count > 0; /* the good rows first; the next call comes to this line again */
        if (found && text->empty_rows) {
            give_empty_rows(text, values, limit, count); /* and then this line again */
            continue;
        }
        if (found && text->trial_due) {
            if (*count > 0)
                return true; /* likewise */
            text->table.trial_began = true;
            text->trial_due = false;
        }
        *count += found;
        text->input->next = (char *)rest.start;
        text->line++;
    }
}

static bool text_read(struct table *table, double *values, size_t limit, size_t *count,
                      struct error *error)
{
    struct text *text = CONTAINER_OF(table, struct text, table);
    if (text->input->next == text->safe && !refill(text, error))
        return false;
    table->trial_began = false;
    table->ended = text->input->ended && input_available(text->input) == 0;
    return parse_rows(text, values, limit, count, error);
}

static void text_free(struct table *table)
{
    struct text *text = CONTAINER_OF(table, struct text, table);
    if (text->input)
        input_free(text->input);
    g_free(text->layout.columns);
    g_free(text);
}

static bool await_more(struct text *text, struct error *error)
{
    struct input *input = text->input;
    if (memchr(input->next, 0, input_available(input)))
        return error_input(error,
                           "this is not UTF-8 text. For raw binary set dtype, such as int16; "
                           "if it is text, save it as UTF-8");
    return input_fill(input, error) && find_whole_lines(text, error);
}

static bool skip_lines(struct text *text, uint64_t count, struct error *error)
{
    while (text->line <= count) {
        struct span rest = whole_lines(text), line;
        if (line_take(&rest, &line)) {
            text->input->next = (char *)rest.start;
            text->line++;
        } else if (text->input->ended) {
            return error_input(error, "there is no data after the %" PRIu64 " skipped lines",
                               count);
        } else if (!refill(text, error)) {
            return false;
        }
    }
    return true;
}

static GArray *split_head(const struct text *text)
{
    GArray *lines = g_array_new(false, false, sizeof(struct line));
    struct span rest = whole_lines(text);
    for (struct line line = {.number = text->line}; line_take(&rest, &line.text); line.number++) {
        line.comment = line_is_comment(line.text);
        if (!line_is_blank(line.text))
            g_array_append_val(lines, line);
    }
    return lines;
}

static bool ends_in_numbers(const GArray *lines)
{
    if (lines->len == 0 || g_array_index(lines, struct line, lines->len - 1).comment)
        return false;
    for (const char *delimiter = "\t;, "; *delimiter; delimiter++) {
        g_autoptr(GArray) cells =
            line_cells(g_array_index(lines, struct line, lines->len - 1).text, *delimiter);
        if (cells_of_kind(cells, CELL_NUMBER) > cells_of_kind(cells, CELL_WORD))
            return true;
    }
    return false;
}

/* A slow producer is not waited for beyond its first rows. */
static GArray *read_head(struct text *text, struct error *error)
{
    const struct input *input = text->input;
    gint64 deadline = G_MAXINT64;
    for (;;) {
        g_autoptr(GArray) lines = split_head(text);
        const size_t size = input_available(input);
        const bool slow = input->size == COUNT_UNSET &&
                          (g_get_monotonic_time() >= deadline || lines->len > 4 * LAYOUT_SAMPLE);
        const bool enough = (size >= HEAD_SIZE && lines->len >= HEAD_LINES) ||
                            size > INPUT_CAPACITY - TABLE_MAX_LINE;
        if (input->size == COUNT_UNSET && deadline == G_MAXINT64 && ends_in_numbers(lines))
            deadline = g_get_monotonic_time() + INPUT_PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
        if (input->ended || enough || (slow && deadline != G_MAXINT64))
            return g_steal_pointer(&lines);
        if (!await_more(text, error))
            return NULL;
    }
}

static char *describe(const struct text *text)
{
    const struct dialect dialect = text->layout.dialect;
    const char *delimiter = dialect.delimiter == ','   ? ", commas"
                            : dialect.delimiter == ';' ? ", semicolons"
                            : dialect.delimiter == ' ' ? ", spaces"
                                                       : ", tabs";
    return g_strdup_printf("text%s%s, data from line %" PRIu64,
                           text->layout.fields > 1 ? delimiter : "",
                           dialect.decimal_mark == ',' ? ", decimal commas" : "", text->line);
}

static void pass_heading(struct text *text, uint64_t first_line)
{
    const char delimiter = text->layout.dialect.delimiter;
    struct span rest = whole_lines(text), line;
    for (; text->line < first_line && line_take(&rest, &line); text->line++) {
        g_autoptr(GArray) cells = line_cells(line, delimiter);
        if (cells_filled(cells) > 0)
            text->table.empty_line = 0;
        else if (!text->table.empty_line && MAX(cells->len, 1) >= text->layout.fields)
            text->table.empty_line = text->line;
    }
    text->input->next = (char *)rest.start;
    text->table.first_line = text->line;
}

static bool find_data(struct text *text, const struct table_settings *settings, struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct input *input = text->input;
    if (input_available(input) >= 3 && memcmp(input->next, byte_order_mark, 3) == 0)
        input->next += 3;
    if (!find_whole_lines(text, error) || !skip_lines(text, settings->skip_lines, error))
        return false;
    g_autoptr(GArray) lines = read_head(text, error);
    if (!lines)
        return false;
    const struct head head = {(struct line *)lines->data, lines->len};
    if (!layout_find(head, settings, &text->layout, &text->table, error))
        return false;
    pass_heading(text, settings->data_line ?: head.lines[text->layout.first_row].number);
    if (settings->data_line)
        text->table.empty_line = 0;
    text->plain = text->layout.fields == text->table.width &&
                  text->layout.dialect.delimiter != text->layout.dialect.decimal_mark;
    text->table.format = describe(text);
    return true;
}

struct table *text_open(struct input *input, const struct table_settings *settings,
                        struct error *error)
{
    static const struct table_ops ops = {.read = text_read, .free = text_free};
    struct text *text = g_new(struct text, 1);
    *text = (struct text){
        .table.ops = &ops, .input = input, .line = 1, .blank_lines = settings->blank_lines};
    text->table.in_trials = text->trial_due = settings->blank_lines == BLANK_LINES_TRIAL;
    if (find_data(text, settings, error))
        return &text->table;
    text->input = NULL;
    table_close(&text->table);
    return NULL;
}
