/* Reading what a submitter asks for. */
#pragma once

#include "methods/methods.h"
#include "store/writes.h"

/* Fills in the batch, whose kind is set, the admission, and of `add` the time when it is due and a payload,
 * which lasts as long as the call. Or it fails the call, and returns false. */
bool request_read(Call *call, Batch *batch, Admission *admission, AddJobs *add);

/* Fails the call if the submitter's jobs take up too much of the store. */
bool require_storage(Call *call, const Admission *admission);

/* Returns a reference, or fails the call if the batch's needs cannot be met. */
Subqueue *require_subqueue(Call *call, const Batch *batch);
