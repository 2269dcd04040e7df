/* Closing descriptors received from clients, without blocking.
 *
 * The sender of a descriptor can make close() take as long as it likes: a socket may linger, and a FUSE file
 * is flushed. So these descriptors are closed on a helper thread. */
#pragma once

#include "base/fd.h"

void discard_fd(int fd);
void discard_fds(FdList *list);

/* Closes a client's socket and sets `*socket` to -1. Unread input may carry descriptors, which are closed
 * with the socket, so a socket that has unread input is closed on a helper thread too. */
void discard_connection(int *socket);
