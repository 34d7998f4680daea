#include "daemon/process.h"
#include "tools/reservoir/command.h"

void command_print_json(const json_t *value)
{
    process_print_json(value);
}
