/* One connection to the instrument, set up as the configuration says. */
#pragma once

#include "drivers/iio/adc.h"
#include "drivers/iio/attributes.h"
#include "drivers/iio/dac.h"

/* What outlasts a connection. */
struct bench_state {
    json_t *journal;     /* of the attributes */
    uint64_t next_frame; /* of the DAC */
    bool unparked;
    struct event_sink events;
    _Atomic uint64_t revision; /* goes up before a running bench is changed */
};

struct connection {
    struct config *config;
    struct instrument *instrument;
    struct bench_state *bench;
    struct iio_plan plan;
    struct iio_adc adc;
    struct iio_dac dac;   /* it has no columns if there is none */
    uint64_t first_frame; /* that the DAC plays */
};

enum reconfigured {
    RECONFIGURED,
    RECONFIGURE_BY_RECONNECTING,
    RECONFIGURE_REFUSED,
};

/* Neither captures nor plays yet. If it fails, it still tries to park a DAC that needs it. */
struct connection *connection_open(const struct config *config, struct bench_state *bench,
                                   struct error *error);
bool connection_start(struct connection *connection, struct error *error);
/* Parks the DAC, if it can. */
void connection_close(struct connection *connection);

/* Brings a running connection into line with `config`, if that can be done in place. Another
 * thread may be capturing and playing meanwhile. */
enum reconfigured connection_reconfigure(struct connection *connection, const struct config *config,
                                         struct error *error);
