#pragma once

#include "config/options/file.h"
#include "config/options/iio.h"
#include "config/options/network.h"
#include "config/options/optoelectronic.h"
#include "config/options/stream.h"
#include "core/reservoirs/ring.h"

enum source_kind {
    SOURCE_RING,
    SOURCE_OPTOELECTRONIC,
    SOURCE_ESN,
    SOURCE_DDN,
    SOURCE_IIO,
    SOURCE_FILE,
    SOURCE_STREAM,
};

/* Only the member for `kind` is filled. */
struct source_config {
    enum source_kind kind;
    uint64_t seed; /* of the mask or the network: the experiment's, unless the user gave another */
    struct ring_settings ring;
    struct optoelectronic_config optoelectronic;
    struct network_config network;
    struct iio_config iio;
    struct file_config file;
    struct stream_config stream;
};

extern const struct option_table source_options;
