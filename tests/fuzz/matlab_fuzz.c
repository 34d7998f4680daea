/* The variables of a version 5 file, after a byte that chooses the settings. */
#include "tests/fuzz/containers.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char header[128] = "MATLAB 5.0 MAT-file";
    static const char version[] = {0, 1, 'I', 'M'};
    memcpy(header + sizeof header - sizeof version, version, sizeof version);
    if (size == 0)
        return 0;
    const int descriptor = memfd_create("fuzz", 0);
    if (write(descriptor, header, sizeof header) < 0 || write(descriptor, bytes + 1, size - 1) < 0)
        abort();
    read_container(descriptor, matlab_list, bytes[0]);
    return 0;
}
