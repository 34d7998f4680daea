#pragma once

#include "config/option.h"
#include "core/rules/rule.h"

extern const struct option_table rule_options;
