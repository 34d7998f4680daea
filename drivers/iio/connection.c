#include "drivers/iio/connection.h"

#include <glib.h>
#include <math.h>

#include "drivers/iio/adalm2000.h"
#include "drivers/iio/volts.h"
#include "drivers/os/clock.h"

/* Half of what the framer can track. */
#define RATE_MISMATCH 1e-4

static bool at_key(const char *key, struct error *error)
{
    error_prefix(error, "%s: ", key);
    return false;
}

static bool choose_devices(struct connection *connection, struct error *error)
{
    const struct iio_config *iio = &connection->config->source.iio;
    struct device *adc = &connection->adc.device, *dac = &connection->dac.device;
    /* The names outlive this configuration, which a reload may replace. */
    *adc = (struct device){connection->instrument, g_intern_string(iio->device), false};
    *dac = (struct device){connection->instrument, g_intern_string(iio->dac.device), true};
    if (!device_exists(*adc, error))
        return at_key("source.device", error);
    if (iio->dac.given && !device_exists(*dac, error))
        return at_key("source.dac.device", error);
    if (iio->trigger && !device_set_trigger(*adc, iio->trigger, error))
        return at_key("source.trigger", error);
    if (iio->dac.trigger && !device_set_trigger(*dac, iio->dac.trigger, error))
        return at_key("source.dac.trigger", error);
    return true;
}

/* *rate comes as what is wanted, or NAN, and leaves as what holds. A rate that the attributes have
 * set is taken on trust, since a device may divide it further. */
static bool settle_rate(const struct connection *connection, struct device device,
                        const char *channel, double *rate, struct error *error)
{
    const struct config *config = connection->config;
    const char *trigger = device_trigger(device), *adc = config->source.iio.device;
    json_t *attributes = config->source.iio.attributes;
    const double wanted = *rate;
    if (!isnan(wanted) && (attributes_set_rate(attributes, adc, device.name) ||
                           (trigger && attributes_set_rate(attributes, adc, trigger))))
        return true;
    if (!device_settle_rate(device, channel, wanted, rate, error))
        return false;
    if (isnan(*rate))
        *rate = wanted;
    if (isnan(*rate))
        return error_input(error, "%s does not say how fast it samples; give its rate",
                           device.name);
    if (isnan(wanted) || *rate == wanted)
        return true;
    if ((config->drive.given || device.output) && fabs(*rate / wanted - 1) > RATE_MISMATCH)
        return error_input(error,
                           "%s runs at %.10g samples a second, not %.10g; give a rate that "
                           "it offers",
                           device.name, *rate, wanted);
    event_raise(&connection->bench->events, EVENT_WARNING, "attribute_changed", 0,
                "%s: the rate was set to %.10g, but the device made it %.10g", device.name, wanted,
                *rate);
    return true;
}

static double measure_round_trip(struct device device)
{
    double least = INFINITY;
    for (int attempt = 0; attempt < 5; attempt++) {
        const double start = monotonic_seconds();
        device_trigger(device);
        least = fmin(least, monotonic_seconds() - start);
    }
    return least;
}

/* DMA silently rounds each block down to so many bytes. A scan is whole samples of `bytes`. */
static size_t dma_multiple(struct device device, size_t bytes)
{
    const double align = attribute_number(device, NULL, "buffer/length_align_bytes");
    if (!(align >= 1 && align <= 4096))
        return adalm2000_has(device) ? 4 : 0; /* its old firmware does not say */
    size_t scans = 1;
    while (scans * bytes % (size_t)align != 0)
        scans++;
    return scans;
}

static size_t widest_scan(const struct column *columns, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes = max_count(bytes, columns[i].format.bytes);
    return bytes * max_count(count, 2);
}

static bool settle_timing(struct connection *connection, struct error *error)
{
    const struct config *config = connection->config;
    const struct iio_config *iio = &config->source.iio;
    const struct iio_adc *adc = &connection->adc;
    const struct device dac = connection->dac.device;
    struct iio_plan *plan = &connection->plan;
    struct column output;
    plan->adc_rate = iio->rate;
    if (!settle_rate(connection, adc->device, adc->staged->channel, &plan->adc_rate, error))
        return at_key("source.rate", error);
    plan->round_trip = measure_round_trip(adc->device);
    plan->adc.multiple = dma_multiple(adc->device, adc->staged->format.bytes);
    plan->scan_bytes = widest_scan(adc->staged, adc->column_count);
    if (iio->dac.given) {
        const size_t driven = iio->dac.channels.count;
        if (!device_find_column(dac,
                                driven ? iio->dac.channels.values[0] : config->feedback.channel,
                                &output, error))
            return at_key(driven ? "source.dac.channels" : "feedback.channel", error);
        plan->dac.multiple = dma_multiple(dac, output.format.bytes);
        plan->scan_bytes = max_count(plan->scan_bytes, output.format.bytes * (driven + 1));
    }
    if (!iio_plan_make(plan, config, error))
        return false;
    if (iio->dac.given && !settle_rate(connection, dac, output.channel, &plan->dac_rate, error))
        return at_key(config->drive.given ? "drive.rate" : "source.rate", error);
    return instrument_set_timeout(connection->instrument, plan->timeout, error);
}

static bool drives_adalm2000(const struct connection *connection)
{
    return connection->config->source.iio.dac.given && adalm2000_has(connection->dac.device);
}

static bool write_settings(struct connection *connection, struct error *error)
{
    const struct device adc = connection->adc.device;
    const struct event_sink *events = &connection->bench->events;
    struct attribute_change change = {connection->bench->journal, events};
    return (!adalm2000_has(adc) || adalm2000_set_up(adc, events, error)) &&
           (!drives_adalm2000(connection) ||
            adalm2000_set_up(connection->dac.device, events, error)) &&
           attributes_change(adc, connection->config->source.iio.attributes, &change, error);
}

/* Last, as they may depend on any attribute and on the rates. */
static bool settle_volts(struct connection *connection, struct error *error)
{
    const struct iio_config *iio = &connection->config->source.iio;
    const struct event_sink *events = &connection->bench->events;
    const struct column *state = connection->adc.staged;
    if (!adc_find_columns(&connection->adc, iio, error))
        return false;
    while (!state->doubt && state + 1 < connection->adc.staged + iio->states.count)
        state++;
    if (state->doubt)
        event_raise(
            events, EVENT_WARNING, "uncalibrated", 0,
            "%s %s, so a step of its code is taken as %g; for true volts, give source.scale",
            state->channel, state->doubt, state->scale);
    return (!drives_adalm2000(connection) ||
            adalm2000_calibrate_dac(connection->dac.device, &iio->dac, events, error)) &&
           (!iio->dac.given || dac_find_columns(&connection->dac, connection->config, error));
}

static bool set_up(struct connection *connection, struct error *error)
{
    const struct iio_config *iio = &connection->config->source.iio;
    connection->instrument = instrument_open(iio->uri, error);
    if (!connection->instrument)
        return at_key("source.uri", error);
    return instrument_set_timeout(connection->instrument, iio->timeout, error) &&
           choose_devices(connection, error) && write_settings(connection, error) &&
           adc_find_columns(&connection->adc, iio, error) && settle_timing(connection, error) &&
           settle_volts(connection, error);
}

/* An output that is switched off may hold any level that another program has left. */
static bool park_first(struct connection *connection, struct error *error)
{
    struct bench_state *bench = connection->bench;
    if (!bench->unparked && !drives_adalm2000(connection))
        return true;
    if (!dac_start(&connection->dac, connection->config, &connection->plan, error))
        return false;
    if (!dac_park(&connection->dac))
        return error_runtime(error, "the DAC takes no samples");
    bench->unparked = false;
    return !drives_adalm2000(connection) || adalm2000_connect_output(connection->dac.device, error);
}

struct connection *connection_open(const struct config *config, struct bench_state *bench,
                                   struct error *error)
{
    struct connection *connection = g_new0(struct connection, 1);
    connection->config = config_ref(config);
    connection->bench = bench;
    connection->dac.next_frame = connection->first_frame = bench->next_frame;
    if (set_up(connection, error) && park_first(connection, error))
        return connection;
    connection_close(connection);
    return NULL;
}

/* The ADC goes first, so that it sees the first frame. */
bool connection_start(struct connection *connection, struct error *error)
{
    const struct config *config = connection->config;
    struct iio_dac *dac = &connection->dac;
    if (dac->column_count && !dac->stream && !dac_start(dac, config, &connection->plan, error))
        return false;
    if (!adc_start(&connection->adc, &config->source.iio, &connection->plan, error))
        return false;
    connection->bench->unparked = dac->column_count > 0;
    return true;
}

void connection_close(struct connection *connection)
{
    struct bench_state *bench = connection->bench;
    bench->next_frame = connection->dac.next_frame;
    if (!bench->unparked && !connection->dac.stream)
        connection->dac.column_count = 0; /* we have not touched it, so leave it as it is */
    if (dac_close(&connection->dac))
        bench->unparked = false;
    adc_close(&connection->adc);
    instrument_close(connection->instrument);
    config_unref(connection->config);
    g_free(connection);
}

static bool same_but_for_attributes(const struct config *a, const struct config *b)
{
    json_auto_t *one = json_copy(config_lookup(a, "source"));
    json_auto_t *other = json_copy(config_lookup(b, "source"));
    const char *const ignored[] = {"attributes", "seed"};
    for (size_t i = 0; i < LENGTH_OF(ignored); i++) {
        json_object_del(one, ignored[i]);
        json_object_del(other, ignored[i]);
    }
    const struct drive_settings *x = &a->drive.settings, *y = &b->drive.settings;
    return json_equal(one, other) && x->rate == y->rate &&
           x->samples_per_node == y->samples_per_node;
}

/* False if the DAC cannot do what `config` asks. *same is whether its codes keep their volts. */
static bool check_dac(const struct iio_dac *dac, const struct config *config, bool *same,
                      struct error *error)
{
    struct iio_dac fresh = {.device = dac->device};
    const bool able = !dac->column_count || dac_find_columns(&fresh, config, error);
    *same = able;
    for (size_t i = 0; *same && i < dac->column_count; i++)
        *same = fresh.columns[i].scale == dac->columns[i].scale &&
                fresh.columns[i].offset == dac->columns[i].offset;
    g_free(fresh.columns);
    return able;
}

/* As far as can be told without stopping. */
static bool could_reconnect(const struct connection *connection, const struct config *config,
                            struct error *error)
{
    const double rate = config->source.iio.rate;
    struct iio_plan plan = connection->plan;
    plan.adc_rate = isnan(rate) ? plan.adc_rate : rate;
    bool same;
    return iio_plan_make(&plan, config, error) &&
           (check_dac(&connection->dac, config, &same, error) || error->kind == ERROR_RUNTIME);
}

static enum reconfigured change_attributes(struct connection *connection, json_t *to,
                                           struct error *error)
{
    const struct iio_config *iio = &connection->config->source.iio;
    struct bench_state *bench = connection->bench;
    struct attribute_change change = {bench->journal, &bench->events, &bench->revision,
                                      iio->dac.given ? attribute_sets_volts : NULL,
                                      connection->dac.device};
    if (attributes_change(connection->adc.device, to, &change, error)) {
        bool same_scale;
        const bool in_place = !change.retimed && adc_find_columns(&connection->adc, iio, error) &&
                              check_dac(&connection->dac, connection->config, &same_scale, error) &&
                              same_scale;
        return in_place ? RECONFIGURED : RECONFIGURE_BY_RECONNECTING;
    }
    return change.busy || error->kind == ERROR_RUNTIME ? RECONFIGURE_BY_RECONNECTING
                                                       : RECONFIGURE_REFUSED;
}

enum reconfigured connection_reconfigure(struct connection *connection, const struct config *config,
                                         struct error *error)
{
    const bool same = same_but_for_attributes(connection->config, config);
    if (!same && !could_reconnect(connection, config, error))
        return RECONFIGURE_REFUSED;
    const enum reconfigured result =
        change_attributes(connection, config->source.iio.attributes, error);
    if (result != RECONFIGURED)
        return result;
    if (!same)
        return RECONFIGURE_BY_RECONNECTING;
    config_unref(connection->config);
    connection->config = config_ref(config);
    return result;
}
