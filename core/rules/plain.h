#pragma once

#include "core/rules/rule.h"

struct rule *plain_new(const struct rule_settings *settings, size_t features, size_t targets);
