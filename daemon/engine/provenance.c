#include "daemon/engine/provenance.h"

#include <glib.h>
#include <xxhash.h>
#if defined __x86_64__ && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include "config/inputs.h"
#include "drivers/os/process.h"

/* Apart, so that the size of a block cannot matter. */
struct frame_hash {
    XXH3_state_t *states, *targets;
};

struct frame_hash *frame_hash_new(void)
{
    struct frame_hash *hash = g_atomic_rc_box_new(struct frame_hash);
    *hash = (struct frame_hash){XXH3_createState(), XXH3_createState()};
    XXH3_128bits_reset(hash->states);
    XXH3_128bits_reset(hash->targets);
    return hash;
}

void frame_hash_clear(void *hash)
{
    XXH3_freeState(((struct frame_hash *)hash)->states);
    XXH3_freeState(((struct frame_hash *)hash)->targets);
}

void frame_hash_add(struct frame_hash *hash, const struct block *block)
{
    XXH3_128bits_update(hash->states, block->states, block->count * block->stride * sizeof(float));
    XXH3_128bits_update(hash->targets, block->targets,
                        block->count * block->shape.targets * sizeof(float));
}

bool setup_has_key(const char *key)
{
    static const char *const sections[] = {"seed", "task", "source", "drive", "feedback", NULL};
    return config_key_in(key, sections);
}

/* The contents of the files and, as a simulation's data follows from them, its settings. */
static json_t *hash_inputs(const struct config *config, json_t *files)
{
    const bool simulated = source_traits(config).simulated;
    json_auto_t *parts = json_object();
    for (const char *const *key = config_keys(config); *key; key++) {
        json_t *file = json_object_get(json_object_get(files, *key), "xxh128");
        if (setup_has_key(*key) && (file || simulated))
            json_object_set_new(parts, *key, json_deep_copy(file ?: config_lookup(config, *key)));
    }
    g_autofree char *text = json_dumps(parts, JSON_SORT_KEYS);
    return inputs_hash(text, strlen(text));
}

json_t *provenance_json(const struct config *config)
{
    json_t *files = inputs_json(config);
    return json_pack("{ss so so? so}", "version", RESERVOIRD_VERSION, "config",
                     json_deep_copy(config->resolved), "data_hash",
                     source_traits(config).repeatable ? hash_inputs(config, files) : NULL, "data",
                     files);
}

static void *describe(void *config)
{
    return provenance_json(config);
}

void provenance_begin(struct provenance *provenance, const struct config *config)
{
    provenance->config = config_ref(config);
    provenance->thread = thread_start("provenance", describe, provenance->config);
}

json_t *provenance_end(struct provenance *begun, const struct experiment *experiment)
{
    void *described;
    pthread_join(begun->thread, &described);
    json_t *provenance = described;
    if (experiment && experiment->config != begun->config) { /* it was reloaded */
        json_decref(provenance);
        provenance = provenance_json(experiment->config);
    }
    config_unref(begun->config);
    const struct frame_hash *hash = experiment ? experiment->hash : NULL;
    if (hash) {
        const XXH128_hash_t both[] = {XXH3_128bits_digest(hash->states),
                                      XXH3_128bits_digest(hash->targets)};
        json_object_set_new(provenance, "data_hash", inputs_hash(both, sizeof both));
    }
    return provenance;
}
