/* The store's inside, which store.c shares with its writing thread. */
#pragma once

#include "store/checkpoint.h"
#include "store/reserve.h"
#include "store/store.h"

typedef struct StoreThread {
    Store *store;
    Database db;
    Mailbox inbox;
    List outgoing; /* the main thread's, until store_flush() */
    pthread_t thread;
    bool running;
} StoreThread;

struct Store {
    StoreThread writer, reader;
    Mailbox *completions;
    size_t outstanding;        /* the main thread's */
    int64_t sendings;          /* the main thread's: how often writes have been sent off */
    bool urgent;               /* the main thread's: an unsent write is not patient */
    atomic_int trouble;        /* what the last commit failed with, or 0 */
    _Atomic Usec commit_began; /* 0 between commits */
    _Atomic int64_t disk_available;
    atomic_bool closing, disk_is_full;
    Reserve reserve; /* the writer's */
    Checkpoints checkpoints;
    bool lost_facts; /* the writer's, until it is joined */
};

void *writer_main(void *argument);
void writer_look_at_disk(Store *store);
