#include "drivers/states/camera.h"

#include <glib.h>

static bool check_image(const struct states_config *config, struct image image, size_t pixels,
                        struct error *error)
{
    if (!image.width)
        return error_input(error,
                           "%s: the %zu states do not come as an image of two axes; give their "
                           "image: [height, width]",
                           camera_key(config), pixels);
    return image.height * image.width == pixels ||
           error_input(error,
                       "%s: an image of %zu rows by %zu columns has %zu pixels, but there are %zu "
                       "states; take the whole image as the states, and nothing else",
                       config->image.count ? "image" : camera_key(config), image.height,
                       image.width, image.height * image.width, pixels);
}

static size_t item(struct reals list, size_t index, size_t otherwise)
{
    return list.count ? (size_t)list.values[min_count(index, list.count - 1)] : otherwise;
}

bool camera_choose(const struct states_config *config, struct image image, struct selection *pixels,
                   struct bins *bins, struct error *error)
{
    if (!camera_key(config))
        return true;
    if (config->image.count)
        image = (struct image){item(config->image, 0, 0), item(config->image, 1, 0)};
    if (!check_image(config, image, pixels->count, error))
        return false;
    const size_t left = item(config->roi, 0, 0), top = item(config->roi, 1, 0);
    size_t width = item(config->roi, 2, image.width), height = item(config->roi, 3, image.height);
    const size_t horizontal = item(config->binning, 0, 1), vertical = item(config->binning, 1, 1);
    if (left + width > image.width || top + height > image.height)
        return error_input(error,
                           "roi: it reaches x = %zu and y = %zu, but the image is %zu wide and %zu "
                           "high; give [x, y, width, height] within that",
                           left + width - 1, top + height - 1, image.width, image.height);
    if (horizontal > width || vertical > height)
        return error_input(error, "binning: no bin fits a region %zu wide and %zu high; lower it",
                           width, height);
    width -= width % horizontal;
    height -= height % vertical;
    g_autofree size_t *all = pixels->indices;
    *pixels = (struct selection){0, g_new(size_t, (width * height))};
    for (size_t y = top; y < top + height; y++)
        for (size_t x = left; x < left + width; x++)
            pixels->indices[pixels->count++] =
                all[image.by_columns ? x * image.height + y : y * image.width + x];
    bool adjacent = true;
    for (size_t i = 1; i < pixels->count; i++)
        adjacent &= i % width == 0 || pixels->indices[i] == pixels->indices[i - 1] + 1;
    if (horizontal * vertical > 1)
        *bins = (struct bins){width, horizontal, vertical, adjacent};
    return true;
}
