/* How threads meet: any thread posts a list, and one thread takes all that has gathered. */
#pragma once

#include <pthread.h>

#include "base/list.h"

typedef struct Mailbox {
    int fd; /* readable when there may be something to take */
    pthread_mutex_t lock;
    List messages; /* under `lock` */
} Mailbox;

int mailbox_init(Mailbox *mailbox);
void mailbox_destroy(Mailbox *mailbox);

void mailbox_post(Mailbox *mailbox, ListNode *message);
void mailbox_post_all(Mailbox *mailbox, List *messages);

/* Makes mailbox_wait() return, with or without a message. */
void mailbox_wake(Mailbox *mailbox);

/* Does not wait. */
List mailbox_take(Mailbox *mailbox);

/* Waits for a message, or until the timeout, which is as poll()'s. */
List mailbox_wait(Mailbox *mailbox, int timeout);
