#include "proto/readout_json.h"
