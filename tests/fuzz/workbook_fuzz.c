#include "tests/fuzz/containers.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_archive(bytes, size,
                 (const char *[]){"xl/_rels/workbook.xml.rels", "xl/workbook.xml", "xl/strings.xml",
                                  "xl/sheet.xml", NULL});
    return 0;
}
