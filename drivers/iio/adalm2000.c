#include "drivers/iio/adalm2000.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

#include "drivers/iio/attributes.h"

#define ADC "m2k-adc"
#define FABRIC "m2k-fabric"
#define CODEC "ad9963" /* holds the converters */
#define TRIMMER \
    "ad5625" /* sets the offsets: of the DACs on channels 0 and 1, of the ADC on 2 and 3 */

#define DAC_RANGE 5.0       /* volts */
#define TRIMMER_MIDDLE 2048 /* its code at boot */
/* libm2k's resetCalibration() leaves this guess, which is 6% off on a real unit. */
#define RESET_GAIN (10.0 / 4096 / 0.0034)

struct adalm2000_setting {
    const char *device, *name, *value; /* without a device, it is the converter's own */
};

/* Older firmware lacks some of these. */
static const struct adalm2000_setting adc_settings[] = {
    {FABRIC, "clk_powerdown", "0"},
    {FABRIC, "in_voltage_powerdown", "0"},
    {FABRIC, "calibration_mode", "none"},
    {NULL, "oversampling_ratio", "1"},
    {NULL, "calibrate", "true"}, /* calibscale is then ours to apply */
    /* Capture at once, and wait for no trigger between blocks. */
    {ADC "-trigger", "in_voltage4_trigger_logic_mode", "always"},
    {ADC "-trigger", "in_voltage5_trigger_logic_mode", "always"},
    {ADC "-trigger", "streaming", "0"},
    {ADC "-trigger", "streaming", "1"},
    {0},
};

static const struct adalm2000_setting dac_settings[] = {
    {FABRIC, "clk_powerdown", "0"},
    {NULL, "oversampling_ratio", "1"},
    {NULL, "dma_sync", "0"},
    {NULL, "trigger_src", "none"},
    {NULL, "out_voltage0_start_trigger", "disabled"},
    {NULL, "out_voltage0_stop_trigger", "disabled"},
    {0},
};

/* The gain of the rate converters' filters. */
static const struct {
    double rate, gain;
} filters[] = {
    {1e8, 1},         {1e7, 1.05},      {1e6, 1.10},      {1e5, 1.15},
    {1e4, 1.20},      {1e3, 1.26},      {75e6, 1},        {75e5, 1.525879},
    {75e4, 1.164153}, {75e3, 1.776357}, {75e2, 1.355253}, {75e1, 1.033976},
};

/* A row of the context attribute "cal,temp_lut". All but the first have a column for each channel.
 */
enum {
    CELSIUS,
    ADC_OFFSET,
    ADC_GAIN = 3,
    DAC_OFFSET = 5,
    DAC_GAIN = 7,
    ROW_LENGTH = 9
};

static struct device part(struct device converter, const char *name)
{
    return (struct device){converter.instrument, name};
}

bool adalm2000_has(struct device device)
{
    const char *const *converters = device.output
                                        ? (const char *const[]){"m2k-dac-a", "m2k-dac-b", NULL}
                                        : (const char *const[]){ADC, NULL};
    return g_strv_contains(converters, device_model(device));
}

bool adalm2000_trims_dac(struct device device)
{
    return g_str_equal(device_model(device), TRIMMER) || g_str_equal(device_model(device), CODEC);
}

bool adalm2000_check_attributes(const json_t *attributes, struct error *error)
{
    static const struct adalm2000_setting calibration[] = {
        {"m2k-dac-a", "calibscale"},
        {"m2k-dac-b", "calibscale"},
        {TRIMMER, "out_voltage0_raw"},
        {TRIMMER, "out_voltage1_raw"},
    };
    for (size_t i = 0; i < LENGTH_OF(calibration); i++) {
        if (json_object_get(json_object_get(attributes, calibration[i].device),
                            calibration[i].name))
            return error_input(error,
                               "source.attributes: %s of %s is the DAC's calibration, on which min "
                               "and max rest; remove it",
                               calibration[i].name, calibration[i].device);
    }
    return true;
}

static int dac_index(struct device dac)
{
    return g_str_has_suffix(device_model(dac), "-b");
}

static double read_indexed(struct device device, const char *before, int index, const char *after)
{
    g_autofree char *name = g_strdup_printf("%s_voltage%d_%s", before, index, after);
    return attribute_number(device, NULL, name);
}

static int write_indexed(struct device device, const char *before, int index, const char *after,
                         double number)
{
    g_autofree char *name = g_strdup_printf("%s_voltage%d_%s", before, index, after);
    return attribute_write_number(device, NULL, name, number);
}

static bool is_gain(double gain)
{
    return gain > 0.5 && gain < 1.5 && gain != 1;
}

/* The stored calibration for the nearest temperature. False if there is none, or it is damaged. */
static bool stored_calibration(struct device converter, double row[ROW_LENGTH])
{
    const struct device codec = part(converter, CODEC);
    const double celsius = 1e-3 * attribute_number(codec, NULL, "in_temp0_scale") *
                           (attribute_number(codec, NULL, "in_temp0_raw") +
                            attribute_number(codec, NULL, "in_temp0_offset"));
    g_auto(GStrv) cells =
        g_strsplit(instrument_attribute(converter.instrument, "cal,temp_lut") ?: "", ",", 0);
    const size_t count = g_strv_length(cells);
    char **nearest = cells;
    for (size_t at = 0; at < count; at += ROW_LENGTH) {
        if (fabs(g_ascii_strtod(cells[at], NULL) - celsius) <
            fabs(g_ascii_strtod(*nearest, NULL) - celsius))
            nearest = cells + at;
    }
    bool sound = count > 0 && count % ROW_LENGTH == 0 && !isnan(celsius);
    for (int i = 0; sound && i < ROW_LENGTH; i++) {
        row[i] = g_ascii_strtod(nearest[i], NULL);
        const bool gain = i >= DAC_GAIN || (i >= ADC_GAIN && i < DAC_OFFSET);
        sound =
            i == CELSIUS || (gain ? is_gain(row[i]) : row[i] > 0 && row[i] < 2 * TRIMMER_MIDDLE);
    }
    return sound;
}

static int calibrate_input(struct device adc, int channel, const struct event_sink *events)
{
    double row[ROW_LENGTH];
    int result = 0;
    if (!is_gain(read_indexed(adc, "in", channel, "calibscale"))) {
        if (stored_calibration(adc, row))
            result =
                write_indexed(adc, "in", channel, "calibbias", row[ADC_OFFSET + channel])
                    ?: write_indexed(adc, "in", channel, "calibscale", row[ADC_GAIN + channel]);
        else if (channel == 0)
            event_raise(events, EVENT_WARNING, "uncalibrated", 0,
                        "the ADALM2000's inputs are not calibrated, so their volts may be 10%% "
                        "off; Scopy calibrates them when it connects");
    }
    /* An oscilloscope program may have left a vertical offset there. */
    const double zero = read_indexed(adc, "in", channel, "calibbias");
    return result || isnan(zero)
               ? result
               : write_indexed(part(adc, TRIMMER), "out", 2 + channel, "raw", zero);
}

bool adalm2000_set_up(struct device converter, const struct event_sink *events, struct error *error)
{
    for (const struct adalm2000_setting *setting = converter.output ? dac_settings : adc_settings;
         setting->name; setting++) {
        const struct device device = part(converter, setting->device ?: converter.name);
        const int result = attribute_write(device, NULL, setting->name, setting->value);
        if (result < 0 && result != -ENOENT)
            return instrument_failed(error, result, "cannot set %s of %s", setting->name,
                                     device.name);
    }
    if (converter.output)
        return true;
    /* It sends both channels, whichever are asked for. */
    device_enable_channel(converter, "voltage0");
    device_enable_channel(converter, "voltage1");
    const int result =
        calibrate_input(converter, 0, events) ?: calibrate_input(converter, 1, events);
    return result == 0 || instrument_failed(error, result, "cannot calibrate %s", converter.name);
}

/* Every calibration assumes these, and the kernel does not set them. Each DAC has three: coarse
 * gain, fine gain and reference current. */
static int set_gain_registers(struct device dac)
{
    const char *model = instrument_attribute(dac.instrument, "hw_model");
    const uint32_t values[] = {!model || strstr(model, "Rev.A") ? 0x1b : 0x05, 0x1c, 0x20};
    int result = 0;
    for (uint32_t i = 0; i < 6 && result == 0; i++)
        result = device_write_register(part(dac, CODEC), 0x68 + i, values[i % 3]);
    return result;
}

static bool check_dac_settings(struct device dac, const struct dac_config *settings,
                               struct error *error)
{
    const double scale = adalm2000_scale(dac, "voltage0");
    if (settings->scale / scale < 0.999)
        return error_input(error,
                           "source.dac.scale: at this rate the ADALM2000 plays %.5g V for a step "
                           "of its code, so it would leave min and max; remove the key",
                           scale);
    return !isnan(settings->scale) || (settings->min >= -DAC_RANGE && settings->max <= DAC_RANGE) ||
           error_input(error,
                       "source.dac: the ADALM2000 spans -5 to 5 V; keep min and max within that");
}

bool adalm2000_calibrate_dac(struct device dac, const struct dac_config *settings,
                             const struct event_sink *events, struct error *error)
{
    const struct device trimmer = part(dac, TRIMMER);
    const int index = dac_index(dac);
    double row[ROW_LENGTH];
    const double gain = attribute_number(dac, NULL, "calibscale"),
                 offset = read_indexed(trimmer, "out", index, "raw");
    const bool stored = stored_calibration(dac, row);
    /* One that is in force is the fresher, if it is not far from the unit's own record. */
    const bool in_force = stored ? fabs(gain / row[DAC_GAIN + index] - 1) < 0.003 &&
                                       fabs(offset - row[DAC_OFFSET + index]) <= 2
                                 : is_gain(gain) && !isnan(offset) &&
                                       (fabs(gain - RESET_GAIN) > 2e-4 || offset != TRIMMER_MIDDLE);
    if (!in_force && !stored)
        return error_input(
            error,
            "source.dac.device: %s is not calibrated, so it would play about 1.5 times the volts "
            "that are meant, and the unit stores no calibration. After each power-up, unplug the "
            "bench from it and connect once with Scopy, or call libm2k's calibrateDAC()",
            dac.name);
    int result = set_gain_registers(dac);
    if (result == 0 && !in_force)
        result = write_indexed(trimmer, "out", index, "raw", row[DAC_OFFSET + index])
                     ?: attribute_write_number(dac, NULL, "calibscale", row[DAC_GAIN + index]);
    if (result < 0)
        return instrument_failed(error, result, "source.dac.device: cannot calibrate %s", dac.name);
    if (!in_force &&
        !(fabs(attribute_number(dac, NULL, "calibscale") - row[DAC_GAIN + index]) < 2e-4))
        return error_input(
            error, "source.dac.device: %s does not keep its calibration; update its firmware",
            dac.name);
    event_raise(events, EVENT_INFO, "calibrated", 0, "%s has a gain of %.4f, by the calibration %s",
                dac.name, in_force ? gain : row[DAC_GAIN + index],
                in_force ? "that was in force" : "stored in the unit");
    return check_dac_settings(dac, settings, error);
}

bool adalm2000_connect_output(struct device dac, struct error *error)
{
    attribute_write(dac, "voltage0", "raw_enable", "enabled"); /* newer firmware idles at `raw` */
    const int result = write_indexed(part(dac, FABRIC), "out", dac_index(dac), "powerdown", 0);
    return result == 0 ||
           instrument_failed(error, result, "source.dac.device: cannot switch on %s", dac.name);
}

double adalm2000_scale(struct device converter, const char *channel)
{
    const double rate = attribute_number(converter, NULL, "sampling_frequency");
    double filter = NAN;
    for (size_t i = 0; i < LENGTH_OF(filters); i++)
        filter = filters[i].rate == rate ? filters[i].gain : filter;
    if (converter.output) /* 10 V in the upper 12 bits, inverted */
        return -filter * 10 / 4095 / 16;
    char text[ATTRIBUTE_SIZE];
    g_autofree char *range = g_strdup_printf("in_%s_gain", channel);
    if (attribute_read(part(converter, FABRIC), NULL, range, text) < 0)
        return NAN;
    const double attenuation = g_str_equal(text, "high") ? 0.21229 : 0.02017;
    const bool ours =
        attribute_read(converter, NULL, "calibrate", text) == 0 && g_str_equal(text, "true");
    return 0.78 / (2048 * 1.3 * attenuation) * filter *
           (ours ? attribute_number(converter, channel, "calibscale") : 1);
}

/* From 45 to 61 degrees, a real unit's stored gains span 0.44% and its offsets 5 mV either way. The
 * last of the 12 bits is up to 4.3 mV. */
double adalm2000_uncertainty(double volts)
{
    return 0.005 * fabs(volts) + 0.008;
}
