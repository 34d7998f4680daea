#include "proto/publishers.h"

#include <glib.h>

#include "proto/endpoint.h"
#include "proto/json.h"

#define TCP "tcp://"

/* NULL if the endpoint is not tcp://HOST:PORT. */
static char *host_of(const char *endpoint)
{
    if (!g_str_has_prefix(endpoint, TCP))
        return NULL;
    const char *host = endpoint + strlen(TCP), *colon = strrchr(host, ':');
    return colon ? g_strndup(host, colon - host) : NULL;
}

static bool is_local(const char *host)
{
    return !host || g_str_has_prefix(host, "127.") ||
           g_strv_contains((const char *[]){"localhost", "lo", "[::1]", NULL}, host);
}

char *publishers_reach(const char *bound, const char *control)
{
    g_autofree char *host = host_of(bound), *daemon_host = host_of(control);
    if (is_local(host) && !is_local(daemon_host))
        return NULL;
    if (!host)
        return strstr(bound, "://") ? g_strdup(bound) : NULL;
    const char *port = strrchr(bound, ':') + 1;
    if (g_ascii_strtoull(port, NULL, 10) == 0) /* left to the system, so nobody knows it */
        return NULL;
    /* Anything but an address of its own is a wildcard or the name of an interface. */
    const bool exact = g_hostname_is_ip_address(host) && !g_str_equal(host, "0.0.0.0");
    return g_strconcat(TCP, exact ? host : daemon_host ?: "127.0.0.1", ":", port, NULL);
}

static char *reach(const json_t *publish, const char *key, const char *control)
{
    return publishers_reach(json_string_value(json_object_get(publish, key)) ?: "off", control);
}

bool publishers_ask(const struct control_address *address, struct publishers *publishers,
                    struct error *error)
{
    g_autofree char *fallback = endpoint_default_control();
    const char *control = address->endpoint ?: fallback;
    json_auto_t *reply = control_request(address, json_pack("{ss}", "command", "config"), error);
    if (!reply)
        return false;
    const json_t *publish = value_at(reply, "config.publish");
    *publishers = (struct publishers){
        .telemetry = reach(publish, "telemetry", control),
        .stream = reach(publish, "stream", control),
        .encrypted = is_true_at(publish, "encrypt"),
        .interval = json_number_value(json_object_get(publish, "interval")),
    };
    return true;
}

void publishers_clear(struct publishers *publishers)
{
    g_free(publishers->telemetry);
    g_free(publishers->stream);
}
