#include "drivers/iio/volts.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

#include "drivers/iio/adalm2000.h"
#include "drivers/iio/attributes.h"

/* IIO gives millivolts, but some drivers give volts. In millivolts those span 6 to 8 mV, where the
 * most sensitive real range, 2.5 V at a gain of 128, spans 19.5 mV. No DAC has such a gain. */
#define LEAST_ADC_SPAN 0.01
#define LEAST_DAC_SPAN 0.1

/* The channel's own, or else the device's. Not libiio's copy in the format, which loses digits. */
static bool read_number(struct device device, const char *channel, const char *name, double missing,
                        double *number, struct error *error)
{
    char text[ATTRIBUTE_SIZE], *end;
    int result = attribute_read(device, channel, name, text);
    if (result == -ENOENT)
        result = attribute_read(device, NULL, name, text);
    *number = g_ascii_strtod(text, &end);
    if (result < 0 || end == text || !isfinite(*number))
        *number = result == -ENOENT ? missing : NAN;
    if (result == 0 || result == -EIO)
        return true;
    instrument_failed(error, result, "cannot read the %s of %s", name, channel);
    return error->kind == ERROR_INPUT;
}

static const char *doubt_scale(struct device device, const struct column *column, double scale)
{
    const bool voltage = g_str_has_prefix(column->channel, "voltage");
    const double span = fabs(ldexp(scale, (int)column->format.bits));
    if (scale == 0)
        return "does not say how many volts a step of its code is";
    if (isnan(scale))
        return "has a scale that cannot be read";
    if (voltage && span < (device.output ? LEAST_DAC_SPAN : LEAST_ADC_SPAN))
        return "has a scale that seems too small to be in millivolts";
    if (!device.output || adalm2000_has(device))
        return NULL;
    if (!voltage)
        return "is not an output of volts";
    /* Drivers disagree on what these mean, but 0 and 1 change nothing in any. */
    const char *const trims[] = {"calibscale", "calibbias", "hardwaregain"};
    for (size_t i = 0; i < LENGTH_OF(trims); i++) {
        double trim;
        struct error ignored;
        read_number(device, column->channel, trims[i], 0, &trim, &ignored);
        if (trim != 0 && trim != 1)
            return "has a calibscale, calibbias or hardwaregain that its scale may leave out";
    }
    return NULL;
}

bool column_read_scale(struct device device, struct column *column, double given,
                       struct error *error)
{
    const bool milli = g_str_has_prefix(column->channel, "voltage") ||
                       g_str_has_prefix(column->channel, "current");
    double scale, offset;
    if (!read_number(device, column->channel, "scale", 0, &scale, error) ||
        !read_number(device, column->channel, "offset", 0, &offset, error))
        return false;
    scale = adalm2000_has(device) ? adalm2000_scale(device, column->channel)
                                  : scale * (milli ? 1e-3 : 1);
    if (isnan(offset) && device.output)
        return error_input(error,
                           "%s has an offset that cannot be read, so its volts are unknown; use "
                           "another channel or DAC",
                           column->channel);
    column->doubt =
        isnan(offset) ? "has an offset that cannot be read" : doubt_scale(device, column, scale);
    if (!isnan(given))
        column->doubt = NULL;
    column->scale = !isnan(given) ? given : isnormal(scale) ? scale : 1;
    column->offset = isnan(offset) ? 0 : offset * column->scale;
    return true;
}

/* The `raw` level of another channel, such as a bias, is safe to change. */
bool attribute_sets_volts(struct device dac, struct device device, const char *name)
{
    return g_str_equal(device_model(device), device_model(dac))
               ? !g_str_has_suffix(name, "_raw")
               : adalm2000_has(dac) && adalm2000_trims_dac(device);
}
