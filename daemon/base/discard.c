/* Closes each descriptor on a detached thread of its own, or on the calling thread if none can be started. */
#include "base/discard.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr size_t STACK_SIZE = 256 * KIB;

static void *close_main(void *argument) {
    AUTO_FREE int *fd = argument;

    /* A runner that is being spawned has a copy for a moment, and may be the last to close it. */
    setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){}, sizeof(struct linger));
    close(*fd);
    return nullptr;
}

void discard_fd(int fd) {
    int *argument = NEW(int);
    pthread_attr_t attributes;
    pthread_t thread;

    *argument = fd;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, close_main, argument) != 0)
        close_main(argument);
    pthread_attr_destroy(&attributes);
}

void discard_fds(FdList *list) {
    while (list->count > 0)
        discard_fd(list->fds[--list->count]);
}

void discard_connection(int *socket) {
    int unread = 0;

    if (*socket >= 0 && shutdown(*socket, SHUT_RD) == 0 && ioctl(*socket, FIONREAD, &unread) == 0 &&
        unread > 0)
        discard_fd(take_fd(socket));
    close_fd(socket);
}
