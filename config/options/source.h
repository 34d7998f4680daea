/* Where the states come from, and the drive that goes with raw samples. */
#pragma once

#include "config/options/bench.h"
#include "config/options/file.h"
#include "config/options/iio.h"
#include "config/options/layer.h"
#include "core/framing/drive.h"
#include "core/reservoirs/network.h"
#include "core/reservoirs/optoelectronic.h"
#include "core/reservoirs/ring.h"

struct drive_config {
    bool given;
    struct drive_settings settings;
    uint64_t states_per_node;
    bool verify;
    const char *mask_file;
};

struct optoelectronic_config {
    struct optoelectronic_settings bench;
    uint64_t nodes; /* COUNT_UNSET: the drive's */
    double latency;
};

#define DEFAULT_NETWORK_NODES 300

struct network_config {
    struct network_settings settings; /* `nodes` may be unset, and `input_scale` empty */
    struct layout_settings layout;    /* the rest is for `ddn` only */
    const char *positions;
    struct table_settings table;
};

enum source_kind {
    SOURCE_RING,
    SOURCE_OPTOELECTRONIC,
    SOURCE_ESN,
    SOURCE_DDN,
    SOURCE_IIO,
    SOURCE_FILE,
    SOURCE_STREAM,
    SOURCE_BENCH,
};

/* Only the member for `kind` is filled. */
struct source_config {
    enum source_kind kind;
    uint64_t seed; /* of the mask or the network: the experiment's, unless the user gave another */
    double start;
    struct layer_config layer;
    struct ring_settings ring;
    struct optoelectronic_config optoelectronic;
    struct network_config network;
    struct iio_config iio;
    struct file_config file;
    struct stream_config stream;
    struct bench_config bench;
};

extern const struct option_table drive_options;
extern const struct option_table esn_options;
extern const struct option_table ddn_options;
extern const struct option_table source_options;
