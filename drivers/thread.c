#include "drivers/thread.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    const int failure = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        fprintf(stderr, "cannot start the %s thread: %s\n", name, strerror(failure));
        _Exit(EXIT_FAILURE);
    }
    pthread_setname_np(thread, name);
    return thread;
}
