#include "drivers/framed/drive_open.h"

struct drive *drive_open(const struct config *config, const struct task *task, struct error *error)
{
    if (config->drive.mask_file) {
        error_input(error, "drive.mask_file: not built yet");
        return NULL;
    }
    return drive_new(&config->drive.settings, task, config->source.seed, NULL);
}
