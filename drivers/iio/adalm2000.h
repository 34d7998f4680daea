/* All that is particular to the ADALM2000, whose drivers leave its set-up and its volts to the
 * program that uses it. The facts are those of Analog Devices' libm2k. */
#pragma once

#include "config/options/iio.h"
#include "drivers/iio/instrument.h"

/* Whether it is one of that instrument's analogue converters. The rest is for those. */
bool adalm2000_has(struct device device);
/* Whether this device has a part in the gain or the offset of the DACs. */
bool adalm2000_trims_dac(struct device device);

/* False if source.attributes would overwrite the DACs' calibration. */
bool adalm2000_check_attributes(const json_t *attributes, struct error *error);

/* Before the user's attributes, which may overrule it. */
bool adalm2000_set_up(struct device converter, const struct event_sink *events,
                      struct error *error);
/* After them. False if the DAC has no calibration, or cannot keep to these settings. */
bool adalm2000_calibrate_dac(struct device dac, const struct dac_config *settings,
                             const struct event_sink *events, struct error *error);
/* Once the DAC holds a safe level. */
bool adalm2000_connect_output(struct device dac, struct error *error);

/* Volts for a step of the code at the present rate and range, or NAN. */
double adalm2000_scale(struct device converter, const char *channel);
/* How far a calibrated output may be from the volts that were meant. */
double adalm2000_uncertainty(double volts);
