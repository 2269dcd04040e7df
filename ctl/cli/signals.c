/* A thin wrapper around signalfd(). */
#include "cli/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_catch(const int *numbers) {
    struct sigaction action;
    sigset_t signals;

    sigemptyset(&signals);
    for (; *numbers; numbers++)
        if (sigaction(*numbers, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, *numbers);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd) {
    struct signalfd_siginfo caught;

    return read(fd, &caught, sizeof caught) > 0 ? (int)caught.ssi_signo : 0;
}
