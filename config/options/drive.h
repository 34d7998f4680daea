#pragma once

#include "config/option.h"
#include "core/framing/drive.h"

struct drive_config {
    bool given;
    struct drive_settings settings;
    const char *mask_file;
};

extern const struct option_table drive_options;
