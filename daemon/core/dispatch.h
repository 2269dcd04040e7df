/* Dispatch moves jobs from the queues onto workers.
 *
 * The heads of all subqueues take turns in one order (core/fair_share.h). A head that lacks a resource
 * claims what it needs, and later heads may use only what is left, so small requests cannot starve a large
 * one.
 *
 * The cost does not depend on how many jobs are blocked. A subqueue that lacks a resource is parked with
 * the others that lack it. Only the first few of those get a turn, since the first has claimed all that
 * there is. When they all still lack something, they get no more turns until a resource or a parked
 * subqueue changes, or some other job asks for a resource. */
#pragma once

#include "core/model.h"

void dispatch(Scheduler *scheduler);
