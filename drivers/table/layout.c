#include "drivers/table/layout.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* What one field holds in the sampled rows. */
struct field_counts {
    size_t numbers, words;
    bool dried_up; /* empty in the last of them */
    bool settings;
    bool numeric; /* a row of data is known by a number here */
};

struct text_sample {
    struct head head;
    char delimiter;
    size_t width;  /* the commonest number of fields in a row */
    size_t filled; /* the same without those at the end that are always empty */
    struct field_counts *fields;
};

static GArray *cells_at(const struct text_sample *sample, size_t index)
{
    return line_cells(sample->head.lines[index].text, sample->delimiter);
}

/* The last lines that have numbers, last first, up to one that has only words. */
static GPtrArray *sample_rows(const struct text_sample *sample)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = sample->head.count; i-- > 0 && rows->len < LAYOUT_SAMPLE;) {
        if (sample->head.lines[i].comment)
            continue;
        g_autoptr(GArray) cells = cells_at(sample, i);
        if (cells_of_kind(cells, CELL_NUMBER) > 0)
            g_ptr_array_add(rows, g_steal_pointer(&cells));
        else if (rows->len > 0 && cells_of_kind(cells, CELL_WORD) > 0)
            break;
    }
    return rows;
}

/* A line that starts with a word counts for little, so that a preamble cannot outvote a few rows.
 */
static size_t commonest_width(const GPtrArray *rows)
{
    size_t best = 0, best_votes = 0;
    for (size_t i = 0; i < rows->len; i++) {
        const size_t width = ((GArray *)rows->pdata[i])->len;
        size_t votes = 0;
        for (size_t j = 0; j < rows->len; j++) {
            const GArray *row = rows->pdata[j];
            if (row->len == width)
                votes += CELL(row, 0)->kind == CELL_WORD ? 1 : LAYOUT_SAMPLE;
        }
        if (votes >= best_votes) {
            best = width;
            best_votes = votes;
        }
    }
    return best;
}

static void classify_fields(struct text_sample *sample, const GPtrArray *rows)
{
    sample->fields = g_new0(struct field_counts, TEXT_MAX_COLUMNS + 2);
    size_t seen = 0;
    for (size_t i = 0; i < rows->len; i++) {
        const GArray *row = rows->pdata[i];
        if (row->len != sample->width)
            continue;
        for (size_t j = 0; j < row->len; j++) {
            struct field_counts *field = &sample->fields[j];
            field->numbers += CELL(row, j)->kind == CELL_NUMBER;
            field->words += CELL(row, j)->kind == CELL_WORD;
            field->dried_up |= seen == 0 && span_length(CELL(row, j)->text) == 0;
        }
        sample->filled = max_count(sample->filled, cells_filled(row));
        seen++;
    }
    for (size_t j = 0; j < sample->width; j++) {
        struct field_counts *field = &sample->fields[j];
        field->numeric = field->numbers > 0 && field->numbers >= field->words &&
                         !(field->dried_up && j + 1 < sample->filled);
    }
}

/* How a line fills the numeric fields. */
struct line_match {
    size_t numbers, words, absent;
    bool starts_with_word;
};

static struct line_match match_line(const struct text_sample *sample, const GArray *cells)
{
    struct line_match match = {0};
    const bool empty = sample->width > 1 && cells_filled(cells) == 0;
    size_t quoted_empty = 0;
    for (size_t i = 0; i < sample->width; i++) {
        if (!sample->fields[i].numeric)
            continue;
        const enum cell_kind kind = i < cells->len ? CELL(cells, i)->kind : CELL_EMPTY;
        if (match.numbers + match.words == 0)
            match.starts_with_word = kind == CELL_WORD;
        const bool unfilled = kind == CELL_MISSING && span_length(CELL(cells, i)->text) == 0;
        quoted_empty += unfilled && !empty;
        match.numbers += kind == CELL_NUMBER || (kind == CELL_MISSING && !unfilled);
        match.words += kind == CELL_WORD;
        match.absent += i >= cells->len;
    }
    /* Beside words, "" is a column without a unit rather than a missing number. */
    match.numbers += match.numbers || !match.words ? quoted_empty : 0;
    return match;
}

/* How many cells are rising whole numbers, as channels are named; 0 if any number is not. */
static size_t count_channels(const GArray *cells, double max_step)
{
    size_t count = 0;
    double before = 0;
    for (size_t i = 0; i < cells->len; i++) {
        const struct cell *cell = CELL(cells, i);
        if (cell->kind != CELL_NUMBER)
            continue;
        if (strspn(cell->text.start, "0123456789") < span_length(cell->text) ||
            cell->value > before + max_step || (count > 0 && cell->value <= before))
            return 0;
        before = cell->value;
        count++;
    }
    return count;
}

static bool has_fraction(const GArray *cells)
{
    for (size_t i = 0; i < cells->len; i++)
        if (CELL(cells, i)->decimal_mark)
            return true;
    return false;
}

/* Numbers are names when units follow them, or when they count the columns as pandas writes them,
 * and chance is ruled out by their length or by the fractions below. */
static bool names_are_numbers(const struct text_sample *sample, const GArray *cells, size_t index)
{
    if (index + 1 == sample->head.count || sample->head.lines[index + 1].comment)
        return false;
    g_autoptr(GArray) next = cells_at(sample, index + 1);
    const struct line_match below = match_line(sample, next);
    if (below.numbers == 0 && below.words > 1)
        return count_channels(cells, 16) > 0 && cells_are_units(next, sample->width);
    const size_t counted =
        index == 0 && count_channels(next, 1) == 0 ? count_channels(cells, 1) : 0;
    return counted >= 8 ||
           (counted >= 3 && CELL(cells, cells->len - counted)->value == 0 && has_fraction(next));
}

/* Where the rows leave the first field empty, "Points,1000" looks like a row with a setting beside
 * it. It is part of a preamble if a line of words is still to come. */
static bool is_labelled_preamble(const struct text_sample *sample, const GArray *cells,
                                 size_t index)
{
    if (!sample->fields[0].dried_up || CELL(cells, 0)->kind != CELL_WORD)
        return false;
    for (size_t i = index + 1; i < min_count(sample->head.count, index + LAYOUT_SAMPLE); i++) {
        g_autoptr(GArray) later = cells_at(sample, i);
        const struct line_match match = match_line(sample, later);
        if (!sample->head.lines[i].comment && match.numbers == 0 && match.words > 0)
            return true;
    }
    return false;
}

static size_t first_clean_row(const struct text_sample *sample)
{
    size_t first_with_number = sample->head.count;
    for (size_t i = 0; i < sample->head.count; i++) {
        if (sample->head.lines[i].comment)
            continue;
        g_autoptr(GArray) cells = cells_at(sample, i);
        const struct line_match match = match_line(sample, cells);
        if (match.numbers == 0 || names_are_numbers(sample, cells, i) ||
            is_labelled_preamble(sample, cells, i))
            continue;
        if (match.words + match.absent == 0)
            return i;
        first_with_number = min_count(first_with_number, i);
    }
    return first_with_number;
}

/* Such as "1.2.3", "(0.5)", "1e3;2" or "#DIV/0!": no number, but no name either. */
static bool is_garbled(struct span span)
{
    g_autofree char *text = cell_text(&(struct cell){span});
    return regex_matches("(?i)^(#.*[!?]|(?=.*\\pN)(\\PL++|(?<=\\d)e(?=[-+]?\\d)|nan)*+)$", text);
}

/* An instrument that has no reading writes a mark, and the same in each column, as names never are.
 */
static bool has_no_readings(const struct text_sample *sample, const GArray *cells, size_t index)
{
    g_autofree char *mark = NULL;
    size_t marks = 0;
    for (size_t i = 0; i < sample->filled; i++) {
        if (!sample->fields[i].numeric || CELL(cells, i)->kind != CELL_WORD)
            continue;
        g_autofree char *text = cell_text(CELL(cells, i));
        if (cell_is_unit(CELL(cells, i)) || (mark && !g_str_equal(mark, text)))
            return false;
        mark = mark ?: g_steal_pointer(&text);
        marks++;
    }
    return (marks > 1 && index > 0) ||
           regex_matches("(?i)^([-*#?]+|[-+]?(ovld|over(load|flow| ?range)?|OL))$", mark);
}

static bool follows_names(const struct text_sample *sample, size_t index)
{
    if (index != 1)
        return false;
    g_autoptr(GArray) above = cells_at(sample, 0);
    return cells_of_kind(above, CELL_WORD) == sample->filled;
}

/* A line above the first clean row may be a damaged row, which must not pass for a preamble. */
static bool is_damaged_row(const struct text_sample *sample, size_t index)
{
    g_autoptr(GArray) cells = cells_at(sample, index);
    const struct line_match match = match_line(sample, cells);
    if (match.numbers == 0 && match.words > 0 && cells_filled(cells) == sample->filled) {
        const struct cell *last = CELL(cells, sample->filled - 1);
        return (last->kind == CELL_WORD && is_garbled(last->text)) ||
               has_no_readings(sample, cells, index);
    }
    if (match.numbers == 0)
        return is_garbled(sample->head.lines[index].text);
    if (names_are_numbers(sample, cells, index))
        return false;
    if (!match.starts_with_word)
        return sample->delimiter != ' ' || match.numbers >= match.words;
    if (match.absent > 0)
        return false;
    if (match.numbers < match.words)
        return sample->fields[0].numeric && is_garbled(CELL(cells, 0)->text);
    /* Unless it is "Points,1000" or "time,1,2,4". */
    return follows_names(sample, index) || count_channels(cells, INFINITY) == 0;
}

static size_t find_first_row(const struct text_sample *sample,
                             const struct table_settings *settings)
{
    const enum table_header header = settings->header;
    size_t first = 0;
    if (settings->data_line) {
        while (sample->head.lines[first].number < settings->data_line)
            first++;
        return first;
    }
    if (header != HEADER_AUTO) {
        while (first + 1 < sample->head.count && sample->head.lines[first].comment)
            first++;
        return min_count(first + (header == HEADER_NAMES), sample->head.count - 1);
    }
    first = min_count(first_clean_row(sample), sample->head.count - 1);
    for (size_t i = first; i-- > 0;) {
        g_autoptr(GArray) cells = cells_at(sample, i);
        if (sample->head.lines[i].comment || cells_filled(cells) == 0)
            continue;
        if (!is_damaged_row(sample, i))
            break;
        first = i;
    }
    return first;
}

/* Settings beside the data start with a word, and run out while the data goes on. */
static void find_settings(struct text_sample *sample, size_t first_row)
{
    g_autoptr(GArray) cells = cells_at(sample, first_row);
    for (size_t i = 0; i < min_count(sample->width, cells->len); i++) {
        struct field_counts *field = &sample->fields[i];
        field->settings = field->dried_up && (CELL(cells, i)->kind == CELL_WORD ||
                                              (i > 0 && sample->fields[i - 1].settings));
    }
}

static bool count_fields(const struct text_sample *sample, const struct heading *heading,
                         size_t first_row, size_t *fields, struct error *error)
{
    *fields = sample->filled;
    /* Names beyond the data are those of settings if their values stand among the units. */
    if (heading->names && !(heading->units && cells_of_kind(heading->units, CELL_NUMBER) > 0))
        *fields = max_count(*fields, cells_filled(heading->names));
    const struct line *top = &sample->head.lines[0];
    if (heading->names || first_row != 1 || top->comment || sample->delimiter == ' ')
        return true;
    g_autoptr(GArray) cells = cells_at(sample, 0);
    if (cells->len < 2 || cells->len >= sample->filled ||
        cells_of_kind(cells, CELL_WORD) < cells->len)
        return true;
    return error_input(error,
                       "%" PRIu64 ": there are %u names, but the rows have %zu columns; "
                       "name every column, or set skip_lines: %" PRIu64,
                       top->number, cells->len, sample->filled, top->number);
}

static const struct cell *heading_cell(const GArray *cells, size_t field)
{
    const bool has = cells && field < cells->len && span_length(CELL(cells, field)->text) > 0;
    return has ? CELL(cells, field) : NULL;
}

static size_t assign_columns(const struct text_sample *sample, const struct heading *heading,
                             struct layout *layout)
{
    g_autoptr(GArray) first = cells_at(sample, layout->first_row);
    layout->columns = g_new(int, layout->fields);
    int width = 0;
    for (size_t i = 0; i < layout->fields; i++) {
        const struct field_counts *field = &sample->fields[i];
        const bool empty = field->dried_up && field->numbers + field->words == 0;
        if (heading_cell(heading->names, i))
            layout->columns[i] = width++;
        else if (field->settings)
            layout->columns[i] = FIELD_SETTINGS;
        else
            layout->columns[i] = empty && !heading_cell(first, i) ? FIELD_EMPTY : width++;
    }
    return (size_t)width;
}

static void describe_columns(const struct text_sample *sample, const struct heading *heading,
                             const struct layout *layout, struct table *table)
{
    g_autoptr(GArray) first = cells_at(sample, layout->first_row);
    for (size_t i = 0; i < layout->fields; i++) {
        if (layout->columns[i] < 0)
            continue;
        const size_t index = (size_t)layout->columns[i];
        if (heading_cell(heading->names, i)) {
            g_autofree char *name = cell_text(CELL(heading->names, i));
            table_name_column(table, index, name);
        }
        if (heading_cell(heading->units, i))
            table->columns[index].unit = cell_text(CELL(heading->units, i));
        table->columns[index].text = sample->fields[i].words > 0 &&
                                     sample->fields[i].numbers == 0 &&
                                     !(i < first->len && CELL(first, i)->kind == CELL_NUMBER);
    }
}

static void find_time(const struct text_sample *sample, const struct layout *layout,
                      struct table *table)
{
    double values[TIME_SAMPLE];
    size_t count = 0;
    for (size_t i = layout->first_row; i < sample->head.count && count < TIME_SAMPLE; i++) {
        struct span rest = sample->head.lines[i].text;
        struct cell cell;
        for (size_t j = 0; j < layout->fields && cell_take(&rest, sample->delimiter, &cell); j++) {
            if (layout->columns[j] != 0)
                continue;
            if (isfinite(cell.value))
                values[count++] = cell.value;
            break;
        }
    }
    table_find_time(table, values, count);
}

static bool lay_out(struct text_sample *sample, const struct table_settings *settings,
                    struct layout *layout, struct table *table, struct error *error)
{
    layout->first_row = find_first_row(sample, settings);
    find_settings(sample, layout->first_row);
    struct heading heading = {0};
    if (settings->header != HEADER_NONE)
        heading = heading_find((struct head){sample->head.lines, layout->first_row},
                               sample->delimiter, sample->filled);
    bool ok = count_fields(sample, &heading, layout->first_row, &layout->fields, error);
    if (ok && layout->fields > TEXT_MAX_COLUMNS)
        ok = error_input(error,
                         "%" PRIu64 ": more than %d columns, which is the limit; save one "
                         "row for each time step",
                         sample->head.lines[layout->first_row].number, TEXT_MAX_COLUMNS);
    if (ok) {
        table_add_columns(table, assign_columns(sample, &heading, layout));
        describe_columns(sample, &heading, layout, table);
        find_time(sample, layout, table);
        ok = table->width > 0 || error_input(error, "there is no data: every column is empty");
    }
    g_clear_pointer(&heading.names, g_array_unref);
    g_clear_pointer(&heading.units, g_array_unref);
    return ok;
}

bool layout_find(struct head head, const struct table_settings *settings, struct layout *layout,
                 struct table *table, struct error *error)
{
    if (!dialect_find(head, settings, &layout->dialect, error))
        return false;
    struct text_sample sample = {head, layout->dialect.delimiter};
    g_autoptr(GPtrArray) rows = sample_rows(&sample);
    /* A list of labels has only words, and then nothing tells its name from its first row. */
    if (rows->len == 0 && head.count > (settings->header == HEADER_NAMES) &&
        settings->header != HEADER_AUTO)
        g_ptr_array_add(rows, cells_at(&sample, head.count - 1));
    if (rows->len == 0)
        return error_input(error, "there is no data: no row of numbers was found; if a very long "
                                  "preamble comes first, set skip_lines, and if it has only words, "
                                  "set header: names or none");
    if (settings->data_line > head.lines[head.count - 1].number)
        return error_input(
            error, "data_line lies beyond the head of the file; lower it, or set skip_lines too");
    sample.width = commonest_width(rows);
    classify_fields(&sample, rows);
    const bool ok = lay_out(&sample, settings, layout, table, error);
    g_free(sample.fields);
    return ok;
}
