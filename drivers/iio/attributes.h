/* Settings of the instrument. Drivers round or ignore what is written, so all is read back. */
#pragma once

#include "drivers/iio/instrument.h"

/* NAN if it is missing, unreadable or no number. */
double attribute_number(struct device device, const char *channel, const char *name);
int attribute_write_number(struct device device, const char *channel, const char *name,
                           double number);

struct attribute_change {
    json_t *journal; /* {DEVICE: {NAME: {original, value}}} of all that we have written */
    const struct event_sink *events;
    /* Goes up before each write. It is NULL on a new connection, where all is written afresh. */
    _Atomic uint64_t *revision;
    /* While `dac` plays, an attribute for which this is true counts as busy. */
    bool (*sets_volts)(struct device dac, struct device device, const char *name);
    struct device dac;
    bool busy;    /* set if it failed because a device cannot change while it streams */
    bool retimed; /* set if it wrote something that bears on a sample rate */
};

/* Brings the devices into line with `attributes`, which is as source.attributes or NULL. */
bool attributes_change(struct device adc, json_t *attributes, struct attribute_change *change,
                       struct error *error);

/* Whether source.attributes sets a sampling frequency of this device. */
bool attributes_set_rate(json_t *attributes, const char *adc, const char *device);

/* Finds the sampling_frequency of the device, its trigger, buffer or channel, writes `wanted` there
 * unless that is NAN, and reads it. *rate is NAN if there is none. */
bool device_settle_rate(struct device device, const char *channel, double wanted, double *rate,
                        struct error *error);
