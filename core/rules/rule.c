#include "core/rules/rule.h"

#include <math.h>

#include "core/ridge/ridge_rule.h"
#include "core/rules/plain.h"

struct rule_settings rule_defaults(enum rule_kind kind)
{
    return (struct rule_settings){
        .kind = kind,
        .intercept = true,
        .standardise = true,
        .ridge = NAN,
        .forgetting = 1,
        .step = NAN,
        .step_min = NAN,
        .decay = NAN,
        .decay_every = 100,
    };
}

struct rule *rule_new(const struct rule_settings *settings, size_t features, size_t targets,
                      const struct host *host, struct error *error)
{
    if (settings->kind == RULE_RIDGE)
        return ridge_rule_new(settings, features, targets, host, error);
    return plain_new(settings, features, targets);
}
