#include "daemon/pipeline/order.h"

void order_apply(const struct order *order, const struct experiment *experiment)
{
    if (order->kind == ORDER_RELOAD)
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
