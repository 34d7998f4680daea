/* libmatio believes the sizes in a version 5 file: damage can make it ask for gigabytes, or read
 * one variable's bytes as another's numbers. Nor does it unpack as far as a checksum. */
#pragma once

#include "drivers/table/container.h"

/* One variable of the file. */
struct element {
    uint64_t offset, size; /* of its compressed data, until that has been checked; otherwise 0 */
    uint64_t unpacked;     /* the size that it claims */
};

bool matlab_damaged(const char *cause, struct error *error);
/* Checks what libmatio reads to list the variables, and appends an element for each. */
bool matlab_check_file(int descriptor, GArray *elements, struct error *error);
/* Checks the rest of one, before it is loaded. */
bool matlab_check_element(int descriptor, struct element *element, struct error *error);
