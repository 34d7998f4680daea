/* The input is the files of a recording, with a separator between them. */
#include <glib.h>

#include "daemon/control/replay.h"

#define SEPARATOR "\n====\n"

static const char *const names[] = {RECORDING_MANIFEST, RECORDING_EVENTS, "frames.npy",
                                    "states.npy",       "inputs.npy",     "targets.npy",
                                    "flags.npy"};

static void write_files(const char *folder, const char *data, const char *end)
{
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        const char *next = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR)) ?: end;
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        g_file_set_contents_full(path, data, next - data, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
        data = next == end ? end : next + strlen(SEPARATOR);
    }
}

static void play(struct config **config)
{
    struct error error;
    struct session session = {.pipeline = NEW(struct pipeline)};
    struct replay *replay = NULL;
    if (replay_open(&replay, &session, config, &error)) {
        const struct experiment_host host = {0};
        session.pipeline->acquisition.wakeup = &session.pipeline->wakeups[0];
        session.experiment = experiment_new(*config, &host, &error);
        if (session.experiment && replay_start(replay, &error))
            json_decref(experiment_run(*config, NULL, &error));
        experiment_free(session.experiment);
    }
    replay_close(replay, NULL, &error);
    free(session.pipeline);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *folder;
    if (!folder)
        folder = g_dir_make_tmp("recording-XXXXXX", NULL);
    write_files(folder, (const char *)data, (const char *)data + size);
    g_autofree char *text = g_strdup_printf("source: {kind: file, path: %s}", folder);
    struct error error;
    struct config *config = config_parse(text, strlen(text), "/fuzz.yaml", NULL, &error);
    play(&config);
    config_unref(config);
    return 0;
}
