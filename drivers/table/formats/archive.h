/* What .npz archives and workbooks share. */
#pragma once

#include <zip.h>

#include "drivers/table/container.h"

/* Gives the next bytes of a member, and false if it is damaged. *size comes as the room for them.
 */
bool member_read(zip_file_t *member, void *bytes, uint64_t *size, struct error *error);
zip_file_t *member_open(zip_t *archive, uint64_t index, uint64_t *size, struct error *error);

/* The container's file is the archive. */
bool workbook_list(struct container *container, struct error *error);
