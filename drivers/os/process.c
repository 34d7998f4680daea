#include "drivers/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/simd/isa.h"

/* Otherwise a recording or a socket would take the place of a closed one, and get its text. */
static void occupy_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

bool process_start(const char *name, struct error *error)
{
    occupy_standard_descriptors();
    g_set_prgname(name);
    /* Text only: numbers keep their decimal point in every locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* libiio raises SIGPIPE when iiod dies; a file past its size limit is a full disk. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    isa_flush_denormals();
    if (isa_select(getenv("RESERVOIRD_ISA"), error))
        return true;
    error_prefix(error, "RESERVOIRD_ISA: ");
    return false;
}

bool process_parse_arguments(GOptionContext *context, char ***arguments, const char *operands,
                             size_t min_operands, size_t max_operands, struct error *error)
{
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse_strv(context, arguments, &problem))
        return error_input(error, "%s; see --help", problem->message);
    const size_t count = g_strv_length(*arguments) - 1;
    if (count < min_operands)
        return error_input(error, "expected %s; see --help", operands);
    if (count > max_operands)
        return error_input(error, "did not expect \"%s\"; see --help",
                           (*arguments)[max_operands + 1]);
    return true;
}

int process_end(bool ok, const struct error *error)
{
    if (!ok) {
        fflush(stdout);
        fprintf(stderr, "%s: %s\n", g_get_prgname(), error->text);
        return error->kind == ERROR_INPUT ? ERROR_INPUT : ERROR_RUNTIME;
    }
    /* A reader that left early, as `head` does, is no failure. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        fprintf(stderr, "%s: standard output: %s\n", g_get_prgname(), g_strerror(errno));
        return ERROR_RUNTIME;
    }
    return 0;
}

void process_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENCODE_ANY);
    putchar('\n');
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* of a mapped file that shrinks; if blocked, it kills */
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
