/* From a frame being ready, in a pipe, to its output reaching a subscriber: the daemon with RLS
 * beside a bare publisher that only passes a number on. Its argument is the path of reservoird. */
#include <glib.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "core/random.h"
#include "tests/bench/bench.h"

#define NODES 50
#define TRIPS 5000
#define PAUSE_US 200
#define TOPIC "bare/readouts/main/outputs"

struct link {
    const char *name;
    GPid child;
    int input;
    void *socket;
    double delays[TRIPS];
};

static int publish_barely(const char *endpoint)
{
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_PUB);
    zmq_bind(socket, endpoint);
    float frame[NODES + 1];
    while (read(STDIN_FILENO, frame, sizeof frame) > 0) {
        zmq_send(socket, TOPIC, strlen(TOPIC), ZMQ_SNDMORE);
        zmq_send(socket, frame, sizeof *frame, 0);
    }
    return 0;
}

static bool trip(struct link *link, size_t number, int patience_ms)
{
    float frame[NODES + 1];
    random_normal(random_stream(1, "frames"), number * (NODES + 1), NODES + 1, frame);
    zmq_setsockopt(link->socket, ZMQ_RCVTIMEO, &patience_ms, sizeof patience_ms);
    g_usleep(PAUSE_US);
    const double start = bench_seconds();
    const bool answered = write(link->input, frame, sizeof frame) > 0 &&
                          zmq_recv(link->socket, NULL, 0, 0) >= 0 &&
                          zmq_recv(link->socket, NULL, 0, 0) >= 0;
    link->delays[number] = bench_seconds() - start;
    return answered;
}

static void start(struct link *link, void *context, const char *endpoint, const char **command)
{
    if (!g_spawn_async_with_pipes(NULL, (char **)command, NULL,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                                      G_SPAWN_STDERR_TO_DEV_NULL,
                                  NULL, NULL, &link->child, &link->input, NULL, NULL, NULL))
        g_error("cannot start %s", command[0]);
    link->socket = zmq_socket(context, ZMQ_SUB);
    zmq_setsockopt(link->socket, ZMQ_SUBSCRIBE, TOPIC, strlen(TOPIC));
    zmq_connect(link->socket, endpoint);
    while (!trip(link, 0, 200))
        continue;
    while (zmq_recv(link->socket, NULL, 0, 0) >= 0) /* answers to the earlier tries */
        continue;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return publish_barely(argv[2]);
    g_autofree char *folder = g_dir_make_tmp("latency-XXXXXX", NULL);
    g_autofree char *ours = g_strdup_printf("ipc://%s/ours", folder);
    g_autofree char *bare = g_strdup_printf("ipc://%s/bare", folder);
    g_autofree char *stream = g_strconcat("publish.stream=", ours, NULL);
    static struct link links[] = {{"reservoird"}, {"bare publisher"}};
    void *context = zmq_ctx_new();
    start(&links[0], context, ours,
          (const char *[]){argv[1], "/dev/null", "--set",
                           "source={kind: stream, dtype: float32, channels: 51, target: 50}",
                           "--set", "publish.telemetry=off", "--set", "control.endpoint=off",
                           "--set", stream, NULL});
    start(&links[1], context, bare, (const char *[]){argv[0], "publish", bare, NULL});

    for (size_t i = 0; i < TRIPS * LENGTH_OF(links); i++)
        if (!trip(&links[i % 2], i / 2, 5000))
            g_error("%s did not answer", links[i % 2].name);
    for (size_t i = 0; i < LENGTH_OF(links); i++) {
        qsort(links[i].delays, TRIPS, sizeof(double), compare);
        close(links[i].input);
        waitpid(links[i].child, NULL, 0);
    }
    const size_t percents[] = {50, 99};
    for (size_t i = 0; i < LENGTH_OF(percents); i++) {
        const size_t rank = TRIPS * percents[i] / 100;
        printf("frame to subscriber, p%zu: %.1f us, bare publisher %.1f us, %.2fx (target 1.5x or "
               "less)\n",
               percents[i], 1e6 * links[0].delays[rank], 1e6 * links[1].delays[rank],
               links[0].delays[rank] / links[1].delays[rank]);
    }
    unlink(bare + strlen("ipc://"));
    return rmdir(folder);
}
