/* The payloads of a pool's next jobs, fetched from the store shortly before they are needed. */
#pragma once

#include "exec/assignment.h"
#include "manager/manager.h"
#include "store/payloads.h"

typedef struct Stock {
    Tree parcels;
    int64_t count;
    size_t bytes;
    bool loading;
    LoadParcels load;
} Stock;

void stock_init(Stock *stock);
void stock_clear(Stock *stock);

/* Gives the assignment its payload, its batch and the number of its attempt, if they are in stock. */
bool stock_take(Stock *stock, Assignment *assignment);

/* Asks for a payload that is missing, with the next stock_replenish(). */
void stock_want(Stock *stock, JobId id);

/* Fetches what is wanted and what will be, unless it is fetching already. */
void stock_replenish(Stock *stock, Manager *manager, const Pool *pool);
