/* Closing what a client has passed, without waiting. The last close of a file can take as long as its sender
 * likes: a socket may linger, and a FUSE file is flushed. */
#pragma once

#include "base/fd.h"

void discard_fd(int fd);
void discard_fds(FdList *list);

/* A Unix socket may still hold such descriptors unread. Leaves -1. */
void discard_connection(int *socket);
