/* Neither a pipe nor a PULL socket drops anything when we are slow: the producer waits. So unless
 * the source is `live`, any loss happens in the producer, which can say so by numbering its rows.
 */
#include "drivers/drivers.h"
#include "drivers/file/table_source.h"
#include "drivers/stream/socket_table.h"

struct source *stream_source_open(const struct source_request *request, struct error *error)
{
    const struct stream_config *stream = &request->config->source.stream;
    if (!stream->endpoint)
        return table_source_open_path("-", &stream->columns, request, error);
    if (request->predecessor)
        return table_source_open(NULL, false, &stream->columns, request, error);
    struct table *table = socket_table_open(stream, !request->check_only, error);
    return table ? table_source_open(table, false, &stream->columns, request, error) : NULL;
}
