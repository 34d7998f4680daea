#include <glib.h>

#include "tools/search/evaluator.h"

static bool refuse(struct evaluator *evaluator, json_t *candidate, struct error *error)
{
    (void)evaluator;
    (void)candidate;
    return error_input(error, "--control: not built yet");
}

struct evaluator *daemon_evaluator_new(const struct config *config,
                                       const struct trial_config *trial,
                                       const struct control_address *address,
                                       const _Atomic bool *stop)
{
    static const struct evaluator_ops ops = {refuse};
    (void)trial;
    (void)address;
    return g_memdup2(&(struct evaluator){&ops, config, stop}, sizeof(struct evaluator));
}
