/* States that are the pixels of an image: a region of interest, and binning. */
#pragma once

#include "drivers/table/table.h"

/* Pixels are chosen row after row, `width` in each. All zeros leaves each a state of its own. */
struct bins {
    size_t width, horizontal, vertical;
    bool adjacent; /* those of each row lie side by side */
};

static inline size_t bins_count(struct bins bins, size_t pixels)
{
    return bins.width ? pixels / bins.horizontal / bins.vertical : pixels;
}

/* Narrows `pixels` to the region's whole bins. `image` is what the data itself says of their shape.
 * An error starts with the key at fault. */
bool camera_choose(const struct states_config *config, struct image image, struct selection *pixels,
                   struct bins *bins, struct error *error);
