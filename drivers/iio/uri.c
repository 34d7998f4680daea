#include "drivers/iio/uri.h"

#include <glib.h>
#include <netdb.h>

#define IPV6 "[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]+(?:%[\\w.-]+)?"

/* False unless it is ip:HOST or ip:HOST:PORT. A port that was left out is empty. */
static bool split_address(const char *uri, char **host, char **port)
{
    g_autoptr(GRegex) address =
        g_regex_new("^ip:(?|(\\w[\\w.-]*)|\\[(" IPV6 ")\\]|(" IPV6 ")$)(?::([1-9][0-9]{0,4}))?$",
                    G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(address, uri, 0, &match))
        return false;
    *host = g_match_info_fetch(match, 1);
    *port = g_match_info_fetch(match, 2) ?: g_strdup("");
    return g_ascii_strtoull(*port, NULL, 10) <= G_MAXUINT16;
}

bool uri_check(const char *uri, struct error *error)
{
    g_autofree char *host = NULL;
    g_autofree char *port = NULL;
    if (split_address(uri, &host, &port) ||
        g_regex_match_simple("^(local:|usb:\\d+\\.\\d+(\\.\\d+)?|serial:/.+)$", uri,
                             G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return true;
    return error_input(error,
                       "\"%.100s\" does not name one instrument; write \"local:\", ip:HOST, "
                       "ip:HOST:PORT, usb:BUS.ADDRESS.INTERFACE or serial:/dev/PORT",
                       uri);
}

static bool resolve_host(const char *host, char number[NI_MAXHOST], struct error *error)
{
    struct addrinfo *found;
    int status = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status == 0) {
        status = getnameinfo(found->ai_addr, found->ai_addrlen, number, NI_MAXHOST, NULL, 0,
                             NI_NUMERICHOST);
        freeaddrinfo(found);
    }
    if (status != 0)
        error_set(error, status == EAI_NONAME ? ERROR_INPUT : ERROR_RUNTIME,
                  "cannot find the host \"%s\" (%s); check the name, or give its address", host,
                  gai_strerror(status));
    return status == 0;
}

char *uri_resolve(const char *uri, struct error *error)
{
    g_autofree char *host = NULL;
    g_autofree char *port = NULL;
    char number[NI_MAXHOST];
    if (!uri_check(uri, error))
        return NULL;
    if (!split_address(uri, &host, &port))
        return g_strdup(uri);
    if (!resolve_host(host, number, error))
        return NULL;
    if (!*port)
        return g_strconcat("ip:", number, NULL);
    return g_strdup_printf(strchr(number, ':') ? "ip:[%s]:%s" : "ip:%s:%s", number, port);
}
