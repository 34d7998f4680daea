#pragma once

#include "drivers/clock.h"

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
