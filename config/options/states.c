#include "config/options/states.h"

#include "config/options/file.h"

/* Those from `sizes` on cannot be 0. */
static bool are_pixels(struct reals list, size_t fewest, size_t most, size_t sizes)
{
    bool good = !list.count || (list.count >= fewest && list.count <= most);
    for (size_t i = 0; i < list.count; i++)
        good &= list.values[i] == floor(list.values[i]) && list.values[i] >= (i >= sizes) &&
                list.values[i] <= TABLE_MAX_COLUMNS;
    return good;
}

static bool check_states(void *settings, struct error *error)
{
    const struct states_config *config = settings;
    if (!are_pixels(config->image, 2, 2, 0))
        return error_input(error, "image: give [height, width], in whole pixels");
    if (!are_pixels(config->roi, 4, 4, 2))
        return error_input(error, "roi: give [x, y, width, height], in whole pixels; x and y count "
                                  "from 0 at the top left");
    for (size_t i = 0; i < config->offset.count; i++)
        if (!is_reading(config->offset.values[i]))
            return error_input(error, "offset: a level is at most 1e15");
    return are_pixels(config->binning, 1, 2, 0) ||
           error_input(error, "binning: give a whole number of pixels, or [horizontal, vertical]");
}

#define SETTINGS struct states_config
const struct option_table states_options = {
    (const struct option_spec[]){
        {OPTION(REALS, roi),
         .help = "The part of each image that is used: [x, y, width, height] in pixels, from 0 at "
                 "the top left."},
        {OPTION(REALS, binning),
         .help = "Each state is the mean of a square of so many pixels a side, or of [horizontal, "
                 "vertical]. Pixels that fill no whole bin are left out."},
        {OPTION(REALS, image),
         .help = "The [height, width] of the image that the states make, row after row. Left out, "
                 "an array's last two axes."},
        {OPTION(REALS, offset),
         .help = "The level about which the states vary, which keeps their digits: one number, or "
                 "one for each. Left out, the first rows show it. 0 accepts whatever blur float32 "
                 "brings."},
        {0},
    },
    .check = check_states,
};
