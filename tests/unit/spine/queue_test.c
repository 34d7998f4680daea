#include <math.h>
#include <string.h>

#include "daemon/pipeline/pipeline.h"
#include "daemon/sync/fifo.h"
#include "drivers/os/clock.h"
#include "drivers/os/process.h"
#include "drivers/os/wakeup.h"
#include "tests/unit/test.h"

#define MESSAGES 20000

struct queue_ends {
    struct queue queue;
    struct wakeup written, read;
};

static size_t size_of(size_t message)
{
    return 1 + message * 7919 % 300;
}

static void *produce(void *argument)
{
    struct queue_ends *link = argument;
    for (size_t i = 0; i < MESSAGES; i++) {
        void *message = NULL;
        /* A missed ring would outlast the test's time limit. */
        while (!message)
            WAKEUP_SLEEP_UNLESS(&link->read, message = queue_reserve(&link->queue, size_of(i)),
                                1000 * SECOND);
        memset(message, (int)(i % 251), size_of(i));
        queue_commit(&link->queue);
        wakeup_signal(&link->written);
    }
    return NULL;
}

START_TEST(messages_cross_threads_whole_and_in_order)
{
    struct queue_ends link;
    queue_init(&link.queue, 4000);
    link.queue.fifo.written = link.queue.fifo.read = (UINT64_C(1) << 32) - 1024;
    wakeup_init(&link.written);
    wakeup_init(&link.read);
    const pthread_t producer = thread_start("producer", produce, &link);
    size_t wrong = 0;
    for (size_t i = 0; i < MESSAGES; i++) {
        const unsigned char *message = NULL;
        while (!message)
            WAKEUP_SLEEP_UNLESS(&link.written, message = queue_peek(&link.queue), 1000 * SECOND);
        for (size_t j = 0; j < size_of(i); j++)
            wrong += message[j] != i % 251;
        queue_pop(&link.queue);
        wakeup_signal(&link.read);
    }
    pthread_join(producer, NULL);
    ck_assert_uint_eq(wrong, 0);
    ck_assert_ptr_null(queue_peek(&link.queue));
    queue_destroy(&link.queue);
}

START_TEST(a_full_queue_refuses_and_counts)
{
    struct queue queue;
    queue_init(&queue, 256);
    ck_assert_ptr_nonnull(queue_reserve(&queue, 200));
    queue_commit(&queue);
    ck_assert_ptr_null(queue_reserve(&queue, 100));
    ck_assert_uint_eq(queue.refused, 1);
    queue_destroy(&queue);
}

START_TEST(latency_quantiles_are_within_three_percent)
{
    struct latency latency = {0};
    ck_assert(isnan(latency_quantile(&latency, 0.5)));
    for (int64_t microseconds = 1; microseconds <= 1000; microseconds++)
        latency_add(&latency, 1000 * microseconds);
    ck_assert_double_eq_tol(latency_quantile(&latency, 0.5), 500e-6, 15e-6);
    ck_assert_double_eq_tol(latency_quantile(&latency, 0.99), 990e-6, 30e-6);
    ck_assert_double_eq_tol(latency_quantile(&latency, 1), 1e-3, 1e-12);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, messages_cross_threads_whole_and_in_order);
    tcase_add_test(tests, a_full_queue_refuses_and_counts);
    tcase_add_test(tests, latency_quantiles_are_within_three_percent);
}
