#include "daemon/control/recipe.h"

#include <glib.h>

#include "proto/json.h"
#include "proto/readout_json.h"

static const char *const schedule_keys[] = {"run.washout", "run.train",    "run.train_trials",
                                            "run.window",  "run.validate", "run.baseline"};

/* The keys that decide the outputs and the scores. */
static json_t *deciding_settings(const struct config *config)
{
    json_t *settings =
        json_pack("{so}", "readouts", json_deep_copy(config_lookup(config, "readouts")));
    for (size_t i = 0; i < LENGTH_OF(schedule_keys); i++)
        json_object_set_new(settings, schedule_keys[i],
                            json_deep_copy(config_lookup(config, schedule_keys[i])));
    return settings;
}

json_t *recipe_of(const struct experiment *experiment, const struct experiment *old)
{
    json_t *built = json_object();
    for (size_t i = 0; i < experiment->config->readouts.count; i++) {
        struct lane *lane = experiment->lanes[i];
        if (old && experiment_lane(old, lane->name) == lane)
            continue;
        json_t *start = json_pack("{so}", "skip", json_count(lane->skip));
        if (lane->first_weights)
            json_object_set_new(start, "weights", weights_to_json(lane->first_weights));
        json_object_set_new(built, lane->name, start);
    }
    return json_pack("{so so so?}", "settings", deciding_settings(experiment->config), "built",
                     built, "task", json_deep_copy(config_lookup(experiment->config, "task")));
}

void recipe_mark_rebuilt(const json_t *recipe, const struct config *config, struct rebuild *rebuild)
{
    for (size_t i = 0; recipe && i < config->readouts.count; i++)
        rebuild->readouts[i] =
            json_object_get(json_object_get(recipe, "built"), config->readouts.names[i]);
}

bool recipe_prime(const json_t *recipe, struct experiment *experiment, struct error *error)
{
    const char *name;
    json_t *start;
    json_object_foreach (json_object_get(recipe, "built"), name, start) {
        struct lane *lane = experiment_lane(experiment, name);
        json_t *weights = json_object_get(start, "weights");
        if (!lane)
            return error_input(error, "the recipe builds \"%.100s\", which is no readout", name);
        if (json_is_integer(json_object_get(start, "skip")))
            lane->skip = MIN(count_at(start, "skip"), INT64_MAX);
        if (weights && !lane_start_from(lane, weights_from_json(weights, error), error))
            return false;
    }
    return true;
}

static void add_override(GPtrArray *overrides, const json_t *settings, const char *key)
{
    char *value = json_dumps(json_object_get(settings, key), JSON_ENCODE_ANY);
    g_ptr_array_add(overrides, g_strconcat(key, "=", value, NULL));
    free(value);
}

struct config *recipe_follow(const struct config *config, const json_t *recipe, bool all,
                             struct error *error)
{
    json_auto_t *settings = json_deep_copy(json_object_get(recipe, "settings"));
    const char *name;
    json_t *readout;
    /* The files may be gone by now; the recipe has what was in them. */
    json_object_foreach (json_object_get(settings, "readouts"), name, readout)
        json_object_del(readout, "weights");
    g_autoptr(GPtrArray) overrides = g_ptr_array_new_null_terminated(1, g_free, true);
    if (all || !config_given(config, "readouts"))
        add_override(overrides, settings, "readouts");
    const bool scheduled = config_given(config, "run.washout") ||
                           config_given(config, "run.train") ||
                           config_given(config, "run.train_trials");
    for (size_t i = 0; i < LENGTH_OF(schedule_keys); i++)
        if (json_object_get(settings, schedule_keys[i]) && /* older recordings lack some */
            (all || !(scheduled || config_given(config, schedule_keys[i]))))
            add_override(overrides, settings, schedule_keys[i]);
    return config_derive(config, (const char *const *)overrides->pdata, error);
}

bool recipe_is_overruled(const struct config *config, const json_t *recipe)
{
    json_auto_t *own = deciding_settings(config);
    const char *key;
    json_t *value;
    json_object_foreach (own, key, value) {
        const json_t *recorded = json_object_get(json_object_get(recipe, "settings"), key);
        if (config_given(config, key) && recorded && !json_equal(value, recorded))
            return true;
    }
    return false;
}
