/* One connection to the instrument, set up as the configuration says. */
#pragma once

#include "drivers/iio/adc.h"
#include "drivers/iio/attributes.h"
#include "drivers/iio/dac.h"

/* What outlasts a connection. */
struct legacy {
    json_t *originals;   /* of the attributes */
    uint64_t next_frame; /* of the DAC */
    bool unparked;
};

struct connection {
    struct config *config;
    struct instrument *instrument;
    struct legacy *legacy;
    struct iio_plan plan;
    struct adc adc;
    struct dac dac;       /* it has no columns if there is none */
    uint64_t first_frame; /* that the DAC plays */
};

enum reconfigured {
    RECONFIGURED_NOTHING,
    RECONFIGURED_ATTRIBUTES,
    RECONFIGURE_BY_RECONNECTING,
    RECONFIGURE_REFUSED, /* and the instrument is as it was */
};

/* Neither captures nor plays yet. If it fails, it still tries to park a DAC that needs it. */
struct connection *connection_open(const struct config *config, struct legacy *legacy,
                                   struct reporter reporter, struct error *error);
bool connection_start(struct connection *connection, struct error *error);
/* Parks the DAC, if it can. */
void connection_close(struct connection *connection);

/* Brings a running connection into line with `config`, if that can be done in place. */
enum reconfigured connection_reconfigure(struct connection *connection, const struct config *config,
                                         struct reporter reporter, struct error *error);
