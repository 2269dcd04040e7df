/* A queue of messages between threads. Any thread may post, and one receiving thread takes all the messages
 * that have gathered. Messages are intrusive list nodes, so posting allocates nothing. The receiver can poll
 * `fd` together with its other descriptors. */
#pragma once

#include <pthread.h>

#include "base/list.h"

typedef struct Mailbox {
    /* An eventfd that is readable when there may be messages. Any thread may signal it, and only the receiver
     * reads it. The field itself does not change after mailbox_init(). */
    int fd;
    pthread_mutex_t lock;
    List messages; /* any thread may touch it while holding `lock` */
} Mailbox;

int mailbox_init(Mailbox *mailbox);
void mailbox_destroy(Mailbox *mailbox);

void mailbox_post(Mailbox *mailbox, ListNode *message);
void mailbox_post_all(Mailbox *mailbox, List *messages);

/* Makes mailbox_wait() return, with or without a message. */
void mailbox_wake(Mailbox *mailbox);

/* Takes all the messages without waiting. The list may be empty. */
List mailbox_take(Mailbox *mailbox);

/* Like mailbox_take(), but first waits up to `timeout` milliseconds for a message. -1 means no limit. */
List mailbox_wait(Mailbox *mailbox, int timeout);
