/* Settings of the instrument. Drivers round or ignore what is written, so all is read back. */
#pragma once

#include "drivers/iio/instrument.h"

/* Where "attribute_changed" goes. */
struct reporter {
    const struct event_sink *events;
    uint64_t frame;
};

struct attribute_change {
    json_t *from, *to; /* as source.attributes; either may be NULL */
    json_t *originals; /* what the devices held before we first wrote; it is added to */
    bool busy;         /* set if it failed because a device cannot change while it streams */
    bool retimed;      /* set if it wrote something that bears on a sample rate */
};

/* Writes what differs, and gives an attribute that is no longer named its original value. */
bool attributes_change(struct device adc, struct attribute_change *change, struct reporter reporter,
                       struct error *error);

/* Whether source.attributes sets a sampling frequency of this device. */
bool attributes_set_rate(json_t *attributes, const char *adc, const char *device);

/* Finds the sampling_frequency of the device, its channel or its trigger, writes `wanted` there
 * unless that is NAN, and reads it. *rate is NAN if there is none. */
bool device_settle_rate(struct device device, const char *channel, double wanted, double *rate,
                        struct error *error);
