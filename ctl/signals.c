#include "signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_catch(const int *numbers) {
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    for (; *numbers; numbers++)
        sigaddset(&signals, *numbers);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd) {
    struct signalfd_siginfo caught;

    return read(fd, &caught, sizeof caught) > 0 ? (int)caught.ssi_signo : 0;
}
