#include "manager/observers.h"

#include "manager/manager.h"

void observers_tell(Manager *manager, BatchId batch, IdRange jobs) {
    LIST_FOR_EACH(Observer, observer, &manager->observers, node)
        if ((!batch && !jobs.first) || (batch && observer->batch == batch) ||
            (observer->job && observer->job >= jobs.first && observer->job <= jobs.last))
            observer->notify(observer);
}
