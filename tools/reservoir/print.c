#include <stdio.h>

#include "tools/reservoir/command.h"

void command_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENCODE_ANY);
    putchar('\n');
}
