/* Arrays of any shape and type, and the choice among them. */
#include "tests/fuzz/containers.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_archive(bytes, size, (const char *[]){"x.npy", "y.npy", NULL});
    return 0;
}
