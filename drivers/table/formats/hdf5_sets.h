/* Between plain HDF5 and MATLAB's version 7.3, which is built on it. */
#pragma once

#include <hdf5.h>

#include "drivers/table/container.h"

struct hdf5 {
    hid_t file;
    GPtrArray *paths; /* the arrays' handles */
};

bool hdf5_damaged(struct error *error);
/* Sets the array's shape, kind, type and problem. `type` is that of the set, or of one field. */
void hdf5_describe(struct array *array, hid_t set, hid_t type);
/* Of one real number. The caller does not close it. */
hid_t hdf5_native_type(struct dtype type);

/* The container's file is open. */
bool matlab73_list(struct container *container, struct error *error);
