#include "config/options/file.h"

#include <glib.h>

static const struct option_choice delimiters[] = {
    [DELIMITER_AUTO] = {"auto", "Whichever gives the most numbers."},
    [DELIMITER_TAB] = {"tab", "One tab."},
    [DELIMITER_SEMICOLON] = {"semicolon", "A semicolon."},
    [DELIMITER_COMMA] = {"comma", "A comma."},
    [DELIMITER_SPACE] = {"space", "Any run of spaces and tabs."},
    {0},
};

static const struct option_choice decimals[] = {
    [DECIMAL_AUTO] = {"auto", "Whichever the first rows use."},
    [DECIMAL_POINT] = {"point", "1.5"},
    [DECIMAL_COMMA] = {"comma", "1,5"},
    {0},
};

static const struct option_choice headers[] = {
    [HEADER_AUTO] = {"auto", "Names, units and any preamble are found above the numbers."},
    [HEADER_NAMES] = {"names", "The first line names the columns, and the data follows."},
    [HEADER_NONE] = {"none", "The data begins on the first line."},
    {0},
};

static const struct option_choice blanks[] = {
    [BLANK_LINES_AUTO] = {"auto", "Nothing; but in a single column it is ambiguous, and refused."},
    [BLANK_LINES_SKIP] = {"skip", "Nothing."},
    [BLANK_LINES_MISSING] = {"missing", "A row of missing values."},
    [BLANK_LINES_TRIAL] = {"trial", "The end of a trial."},
    {0},
};

#define SETTINGS struct table_settings
const struct option_table table_options = {(const struct option_spec[]){
    {OPTION(CHOICE, delimiter), "auto", .choices = delimiters,
     .help = "What separates the columns of text."},
    {OPTION(CHOICE, decimal), "auto", .choices = decimals, .help = "The decimal mark of text."},
    {OPTION(CHOICE, header), "auto", .choices = headers,
     .help = "What stands above the data in text, after any skipped lines."},
    {OPTION(COUNT, skip_lines), "0", .max = 1e15, .help = "Lines of text to pass over first."},
    {OPTION(COUNT, data_line), "0", .max = 1e15,
     .help = "The line of text, from 1, on which the data begins. With 0 it is found."},
    {OPTION(CHOICE, blank_lines), "auto", .choices = blanks,
     .help = "What a blank line among the rows of text stands for."},
    {OPTION(TEXT, dtype),
     .help = "Makes the data raw binary of this NumPy type, such as int16 or float32. It is "
             "little-endian unless written as \">int16\"."},
    {OPTION(COUNT, channels), "1", .min = 1, .max = TABLE_MAX_COLUMNS,
     .help = "Numbers in each row of raw binary."},
    {OPTION(COUNT, skip_bytes), "0", .max = 1e15,
     .help = "Bytes of raw binary to pass over first."},
    {OPTION(TEXTS, variables),
     .help =
         "The arrays to read from a .npz, HDF5 or MATLAB file (X, group/x, run.x), or the sheet of "
         "a workbook. Left out, those that the other keys name, and those of the same length."},
    {OPTION(BOOL, transpose), "false",
     .help = "Reverses the axes of arrays, for those in which time runs along the last."},
    {0},
}};
#undef SETTINGS

bool symbols_parse(const json_t *value, struct symbol_settings *settings, struct error *error)
{
    static const char *const words[] = {"auto", "true", "false"};
    const char *word = json_is_boolean(value)
                           ? words[json_is_true(value) ? SYMBOLS_TRUE : SYMBOLS_FALSE]
                           : json_string_value(value);
    *settings = (struct symbol_settings){0};
    while (settings->choice < SYMBOLS_LISTED && g_strcmp0(word, words[settings->choice]) != 0)
        settings->choice++;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *level = json_array_get(value, i);
        if (json_is_number(level) && is_reading(json_number_value(level)))
            alphabet_add(&settings->listed, (float)json_number_value(level));
    }
    return settings->choice != SYMBOLS_LISTED ||
           (settings->listed.size >= 2 && settings->listed.size == json_array_size(value)) ||
           error_input(error,
                       "symbols: give auto, true, false, or a list of 2 to %d different levels, "
                       "such as [0, 1]",
                       MAX_SYMBOLS);
}

static bool check_columns(void *settings, struct error *error)
{
    struct columns_config *columns = settings;
    const struct reals clip = columns->clip;
    const struct reals range = columns->input_range;
    if (range.count && (range.count != 2 || range.values[0] >= range.values[1]))
        return error_input(error, "input_range: give [low, high]");
    if (columns->label && columns->target.count)
        return error_input(error, "label: stands in place of target; give one of the two");
    if (clip.count == 0 || (clip.count == 1 && clip.values[0] > 0) ||
        (clip.count == 2 && clip.values[0] < clip.values[1]))
        return symbols_parse(columns->symbols, &columns->alphabet, error);
    return error_input(error, "clip: give one positive level, or [low, high]");
}

static const struct option_choice file_meanings[] = {
    [FILE_IS_TRIAL] = {"trial", "A trial, or several."},
    [FILE_IS_STEP] = {"step", "One time step. A column's name then means all its rows."},
    [FILE_IS_ROWS] = {"rows", "More rows, each with a label of its own."},
    {0},
};

#define SETTINGS struct columns_config
const struct option_table trial_options = {(const struct option_spec[]){
    {OPTION(TEXT, trial),
     .help = "The column whose number or word changes where a new trial begins, or `rows` if the "
             "first axis of an array counts the trials."},
    {OPTION(TEXT, label), .help = "The column of the class, as numbers or words, in place of a "
                                  "target. Without trials, each row has its own."},
    {OPTION(TEXTS, classes),
     .help = "All the labels. Left out, those in the files; a stream needs the list."},
    {OPTION(TEXT, group),
     .help = "The column of the speaker or the like, by which `reservoir fit` can cross-validate."},
    {"test_path", OPTION_PATHS, offsetof(SETTINGS, test_paths),
     .help = "Files to test on. They follow those of path, which are then for training."},
    {OPTION(TEXTS, test_variables),
     .help = "The arrays, groups or sheet to test on, one in place of each of `variables`. They "
             "are in test_path if there is one, and otherwise in path."},
    {OPTION(CHOICE, each_file), "trial", .choices = file_meanings,
     .help = "What each of several files is."},
    {OPTION(TEXT, file_name),
     .help = "Makes columns from the end of each file's path: \"{digit}_{speaker}_*.wav\"."},
    {0},
}};

static const struct option_table columns_options = {
    (const struct option_spec[]){
        {OPTION(TEXTS, states),
         .help = "The columns of the states or, with a drive, those of the photodiodes: names, "
                 "patterns with *, numbers from 0, or ranges such as 2..51. Left out, every column "
                 "that is not the input, a target, time or text."},
        {OPTION(TEXTS, exclude), .help = "Columns that patterns and ranges of states leave out."},
        {OPTION(TEXTS, input), .help = "The columns of the input that drove the reservoir."},
        {OPTION(TEXTS, target),
         .help = "The columns of the targets. Left out, the task supplies the targets."},
        {OPTION(ANY, symbols), "auto", .help = SYMBOLS_HELP},
        {"trials", OPTION_INCLUDE, 0, .table = &trial_options},
        {OPTION(REALS, input_range),
         .help = "The [low, high] of the input, which a narma task maps to 0 and 0.5. Left out, "
                 "the least and the greatest in the files."},
        {OPTION(TEXTS, time),
         .help = "The columns of time or row numbers, whose holes are lost rows, or `none`. Left "
                 "out, those that `reservoir inspect` shows as time."},
        {OPTION(INCLUDE, making), .table = &states_options},
        {OPTION(TEXT, marker), .help = "With a drive, the column of the marker channel."},
        {OPTION(REAL, rate), .min = 1e-6, .max = 1e13, .unit = "Hz",
         .help = "Samples a second of a raw trace. A drive needs it."},
        {OPTION(REALS, clip), .reload = RELOAD_SOURCE,
         .help = "The ADC's rails, as one level for both signs or as [low, high]. A frame that "
                 "reaches them is not used. Left out, a trace of signed integers clips at the "
                 "limits of its type."},
        {OPTION(INCLUDE, table), .table = &table_options},
        {0},
    },
    .check = check_columns,
};
#undef SETTINGS

static bool check_file(void *settings, struct error *error)
{
    struct file_config *file = settings;
    file->path = file->paths.count ? file->paths.values[0] : NULL;
    for (size_t i = 0; file->paths.count > 1 && i < file->paths.count; i++)
        if (g_str_equal(file->paths.values[i], "-"))
            return error_input(error, "path: standard input cannot be one of several files");
    return file->path || error_input(error, "path: name at least one file");
}

#define SETTINGS struct file_config
const struct option_table file_options = {
    (const struct option_spec[]){
        {"path", OPTION_PATHS, offsetof(SETTINGS, paths), .required = true,
         .help = "Text, .npy, .npz, .mat, HDF5, .xlsx, .wav, raw binary, or the folder of a "
                 "recording. A list, a "
                 "pattern or a folder of files gives a trial for each."},
        {OPTION(INCLUDE, columns), .table = &columns_options},
        {0},
    },
    .check = check_file,
};
#undef SETTINGS

static bool check_stream(void *settings, struct error *error)
{
    const struct stream_config *stream = settings;
    const uint64_t channels = stream->columns.table.channels;
    if (columns_test_key(&stream->columns) || stream->columns.file_name ||
        stream->columns.each_file)
        return error_input(error, "kind: a stream has no files; remove test_path, test_variables, "
                                  "file_name and each_file");
    if (stream->names.count && !stream->endpoint)
        return error_input(error, "names: only messages on a socket need them; give an endpoint");
    if (stream->encrypt && !stream->endpoint)
        return error_input(error, "encrypt: only a socket can be; give an endpoint");
    if (stream->names.count && channels > 1 && channels != stream->names.count)
        return error_input(error, "names: give one for each of the channels");
    return stream->names.count <= TEXT_MAX_COLUMNS ||
           error_input(error, "names: at most %d", TEXT_MAX_COLUMNS);
}

#define SETTINGS struct stream_config
const struct option_table stream_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, endpoint),
         .help = "Where a ZeroMQ PULL socket listens for rows of raw binary, float32 unless dtype "
                 "says otherwise. A bare port number is on loopback. Left out, standard input is "
                 "read as a file would be."},
        {OPTION(TEXTS, names),
         .help = "Names for the columns of the messages. They also give the number of channels."},
        {OPTION(BOOL, encrypt), "false",
         .help = "Take rows only from the producers in control.allowed_keys, over CURVE."},
        {OPTION(BOOL, live), "false",
         .help = "Never make the producer wait: when learning or the disk falls behind, drop "
                 "frames and count them."},
        {OPTION(INCLUDE, columns), .table = &columns_options},
        {0},
    },
    .check = check_stream,
};
