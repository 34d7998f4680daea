#pragma once

#include "config/option.h"
#include "core/readout/readout.h"

extern const struct option_table readout_options;
