#include <stdlib.h>

#include "proto/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct npy_header header;
    struct error error;
    if (npy_header_parse(bytes, size, &header, &error) && (header.size > size || !header.type.size))
        abort();
    return 0;
}
