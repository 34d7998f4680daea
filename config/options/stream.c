#include "config/options/stream.h"

static bool check(void *settings, struct error *error)
{
    const struct stream_config *stream = settings;
    const uint64_t channels = stream->columns.table.channels;
    if (stream->names.count && !stream->endpoint)
        return error_input(error, "names: only messages on a socket need them; give an endpoint");
    if (stream->names.count && channels > 1 && channels != stream->names.count)
        return error_input(error, "names: give one for each of the channels");
    return stream->names.count <= TABLE_MAX_COLUMNS ||
           error_input(error, "names: at most %d", TABLE_MAX_COLUMNS);
}

#define SETTINGS struct stream_config
const struct option_table stream_options = {
    (const struct option_spec[]){
        {OPTION(TEXT, endpoint),
         .help = "Where a ZeroMQ PULL socket listens for rows of raw binary, float32 unless dtype "
                 "says otherwise. A bare port number is on loopback. Left out, standard input is "
                 "read as a file would be."},
        {OPTION(TEXTS, names),
         .help = "Names for the columns of the messages. They also give the number of channels."},
        {OPTION(BOOL, live), "false",
         .help = "Never make the producer wait: when learning or the disk falls behind, drop "
                 "frames and count them."},
        {OPTION(INCLUDE, columns), .table = &columns_options},
        {0},
    },
    .check = check,
};
