#include "daemon/pipeline/order.h"

#include <stdlib.h>

/* A readout that resumed fully trained leaves out the training, until that is asked for anew. */
static bool restore_training(const struct order *order, const struct experiment *experiment)
{
    const bool reset = order->kind == ORDER_COMMAND && order->command == READOUT_RESET;
    bool restored = false;
    for (size_t i = 0; i < experiment->lane_count; i++) {
        struct lane *lane = experiment->lanes[i];
        if (lane->skip != COUNT_UNSET && (order->new_training || (reset && order->chosen[i]))) {
            lane->skip = COUNT_UNSET;
            restored = true;
        }
    }
    return restored;
}

void order_apply(const struct order *order, const struct experiment *experiment)
{
    if (restore_training(order, experiment) || order->kind == ORDER_RELOAD)
        experiment_tune(experiment);
    for (size_t i = 0; i < experiment->lane_count; i++) {
        struct readout *readout = experiment->lanes[i]->readout;
        if (order->kind == ORDER_COMMAND && order->chosen[i])
            readout_command(readout, order->command, order->frames);
        else if (order->kind == ORDER_GET_WEIGHTS && order->weights[i])
            readout_get_weights(readout, order->weights[i]);
        else if (order->kind == ORDER_SET_WEIGHTS && order->weights[i])
            readout_set_weights(readout, order->weights[i]);
    }
}

void order_free_weights(struct order *order)
{
    for (size_t i = 0; i < MAX_LANES; i++)
        free(order->weights[i]);
}
