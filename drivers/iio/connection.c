#include "drivers/iio/connection.h"

#include <glib.h>
#include <math.h>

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
                        const struct column *column, double *rate, struct error *error)
{
    const struct config *config = connection->config;
    const char *trigger = device_trigger(device), *adc = config->source.iio.device;
    json_t *attributes = config->source.iio.attributes;
    const double wanted = *rate;
    if (!isnan(wanted) && (attributes_set_rate(attributes, adc, device.name) ||
                           (trigger && attributes_set_rate(attributes, adc, trigger))))
        return true;
    if (!device_settle_rate(device, column->channel, wanted, rate, error))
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

static bool settle_timing(struct connection *connection, struct error *error)
{
    const struct config *config = connection->config;
    const struct iio_adc *adc = &connection->adc;
    const struct iio_dac *dac = &connection->dac;
    struct iio_plan *plan = &connection->plan;
    double rate = config->source.iio.rate;
    if (!settle_rate(connection, adc->device, adc->staged, &rate, error))
        return at_key("source.rate", error);
    if (!iio_plan_make(plan, config, rate, measure_round_trip(adc->device), error))
        return false;
    if (dac->column_count &&
        !settle_rate(connection, dac->device, dac->columns, &plan->dac_rate, error))
        return at_key(config->drive.given ? "drive.rate" : "source.rate", error);
    return instrument_set_timeout(connection->instrument, plan->timeout, error);
}

static struct attribute_change change_of(struct bench_state *bench, bool afresh)
{
    return (struct attribute_change){bench->journal, &bench->events,
                                     afresh ? NULL : &bench->revision};
}

static bool set_up(struct connection *connection, struct error *error)
{
    const struct iio_config *iio = &connection->config->source.iio;
    struct attribute_change change = change_of(connection->bench, true);
    connection->instrument = instrument_open(iio->uri, error);
    if (!connection->instrument)
        return at_key("source.uri", error);
    return instrument_set_timeout(connection->instrument, iio->timeout, error) &&
           choose_devices(connection, error) &&
           attributes_change(connection->adc.device, iio->attributes, &change, error) &&
           (!iio->dac.given || dac_find_columns(&connection->dac, connection->config, error)) &&
           adc_find_columns(&connection->adc, iio, error) && settle_timing(connection, error);
}

struct connection *connection_open(const struct config *config, struct bench_state *bench,
                                   struct error *error)
{
    struct connection *connection = g_new0(struct connection, 1);
    connection->config = config_ref(config);
    connection->bench = bench;
    connection->dac.next_frame = connection->first_frame = bench->next_frame;
    if (set_up(connection, error) &&
        (!bench->unparked || dac_start(&connection->dac, config, &connection->plan, error))) {
        if (bench->unparked)
            bench->unparked = !dac_park(&connection->dac);
        return connection;
    }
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
    struct iio_plan plan;
    bool same;
    return iio_plan_make(&plan, config, isnan(rate) ? connection->plan.adc_rate : rate, 0, error) &&
           (check_dac(&connection->dac, config, &same, error) || error->kind == ERROR_RUNTIME);
}

static enum reconfigured change_attributes(struct connection *connection, json_t *to,
                                           struct error *error)
{
    const struct iio_config *iio = &connection->config->source.iio;
    struct attribute_change change = change_of(connection->bench, false);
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
