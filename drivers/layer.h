/* An analogue output layer behind a simulated reservoir: a modulator, and an RC circuit that sums.
 *
 *   sum(n)    = exp(-decay N) sum(n-1) + sum_i exp(-decay (N-1-i)) sin(pi/2 w[i] + bias) x[i](n)
 *   output(n) = offset + gain saturation tanh(sum(n) / saturation) + noise */
#pragma once

#include "drivers/source.h"

/* Whether a readout has the rule `analogue`. A source that can then sets shape.layer. */
bool layer_is_wanted(const struct config *config);

/* Checks what the configuration asks of a layer, and puts one behind a simulated source that needs
 * it. It takes over `source`, and closes it on failure. */
struct source *source_add_layer(struct source *source, const struct config *config,
                                struct error *error);
