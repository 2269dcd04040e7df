/* A mailbox is a list under a mutex, with an eventfd that is signalled when the list stops being empty. */
#include "base/mailbox.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int mailbox_init(Mailbox *mailbox) {
    *mailbox = (Mailbox){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .lock = PTHREAD_MUTEX_INITIALIZER};
    return mailbox->fd < 0 ? -errno : 0;
}

void mailbox_destroy(Mailbox *mailbox) {
    close(mailbox->fd);
    pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_wake(Mailbox *mailbox) {
    eventfd_write(mailbox->fd, 1);
}

void mailbox_post_all(Mailbox *mailbox, List *messages) {
    if (messages->size == 0)
        return;
    pthread_mutex_lock(&mailbox->lock);
    bool was_empty = mailbox->messages.size == 0;
    list_splice(&mailbox->messages, messages);
    pthread_mutex_unlock(&mailbox->lock);

    /* Wake the receiver after unlocking, or it would at once block on the lock. */
    if (was_empty)
        mailbox_wake(mailbox);
}

void mailbox_post(Mailbox *mailbox, ListNode *message) {
    List messages = {};

    list_append(&messages, message);
    mailbox_post_all(mailbox, &messages);
}

List mailbox_take(Mailbox *mailbox) {
    eventfd_t count = 0;

    eventfd_read(mailbox->fd, &count);
    pthread_mutex_lock(&mailbox->lock);
    List messages = TAKE(mailbox->messages);
    pthread_mutex_unlock(&mailbox->lock);
    return messages;
}

List mailbox_wait(Mailbox *mailbox, int timeout) {
    poll(&(struct pollfd){.fd = mailbox->fd, .events = POLLIN}, 1, timeout);
    return mailbox_take(mailbox);
}
