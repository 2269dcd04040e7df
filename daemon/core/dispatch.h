/* From the queues onto workers.
 *
 * The heads of subqueues take their turns in one order. One that lacks a resource claims what it needs, and
 * those behind it may use only what is left, so that a large request is not starved by small ones.
 *
 * The cost does not depend on how much is blocked. A subqueue that lacks a resource is parked with the others
 * that lack it, and only the first few of those get a turn, since the first has claimed all that there is.
 * When they all still lack something, they get no more turns until a resource or a parked subqueue changes,
 * or some other job asks for a resource. */
#pragma once

#include "core/model.h"

void dispatch(Scheduler *scheduler);
