#include "daemon/pipeline/realtime.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/log.h"

static void refused(int failure, const char *key, const char *cure)
{
    /* A thread that is gone belongs to a run that has already ended. */
    if (failure && failure != ESRCH)
        log_line(EVENT_WARNING, "realtime.%s: %s, so running without it; %s", key,
                 strerror(failure), cure);
}

void realtime_apply(const struct realtime_config *config, const pthread_t *threads, size_t count)
{
    int priority_failure = 0, pinning_failure = 0;
    for (size_t i = 0; i < count; i++) {
        if (config->priority != COUNT_UNSET) {
            const struct sched_param parameters = {.sched_priority = (int)config->priority};
            priority_failure = pthread_setschedparam(threads[i], SCHED_FIFO, &parameters);
        }
        if (config->cpus.count) {
            cpu_set_t cpus;
            CPU_ZERO(&cpus);
            CPU_SET((size_t)config->cpus.values[i % config->cpus.count], &cpus);
            pinning_failure =
                pthread_setaffinity_np(threads[i], sizeof cpus, &cpus) ?: pinning_failure;
        }
    }
    refused(priority_failure, "priority", "it needs CAP_SYS_NICE or an rtprio limit");
    refused(pinning_failure, "cpus", "check that this process may use those CPUs");
    /* Not MCL_FUTURE: under the usual limit that succeeds, and then later allocations fail. */
    if (config->lock_memory && mlockall(MCL_CURRENT | MCL_ONFAULT) != 0)
        refused(errno, "lock_memory", "it needs CAP_IPC_LOCK or a larger memlock limit");
}
