#include <stdio.h>

#include "drivers/os/process.h"
#include "proto/keys.h"
#include "tools/reservoir/command.h"

static bool run(const struct invocation *invocation, struct error *error)
{
    const char *path = invocation->operands[0];
    char public_key[KEY_TEXT_SIZE];
    if (!keys_generate(path, public_key, error))
        return false;
    json_auto_t *result = json_pack("{ss}", "public_key", public_key);
    if (invocation->json)
        process_print_json(result);
    else
        printf("The secret key is in %s, and the public key in %s.pub\n", path, path);
    return true;
}

const struct command keygen_command = {
    "keygen", "FILE", 1, 1, "Make a CURVE key pair, as FILE and FILE.pub", TAKES_JSON, .run = run,
};
