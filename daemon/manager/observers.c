/* Matches news against each observer. */
#include "manager/observers.h"

void observers_tell(const Observers *observers, BatchId batch, IdRange jobs) {
    LIST_FOR_EACH(Observer, observer, &observers->list, node)
        if ((!batch && !jobs.first) || (batch && observer->batch == batch) ||
            (observer->job && observer->job >= jobs.first && observer->job <= jobs.last))
            observer->notify(observer);
}
