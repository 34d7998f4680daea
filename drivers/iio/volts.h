/* What a converter's code means in volts, and whether that can be believed. */
#pragma once

#include "drivers/iio/instrument.h"

/* Sets the column's scale and offset. `given` is the user's scale, or NAN. A device that states
 * none gets 1. False if the instrument does not answer. */
bool column_read_scale(struct device device, struct column *column, double given,
                       struct error *error);

/* Whether writing this attribute of `device` may change the volts that `dac` plays for a code. */
bool attribute_sets_volts(struct device dac, struct device device, const char *name);
