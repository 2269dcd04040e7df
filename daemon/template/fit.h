/* How many items one command can take before the kernel refuses to start it. */
#pragma once

#include "template/template.h"

/* The bytes that the kernel leaves for the arguments of a command with this environment. */
size_t fit_room(const Words *environment);

/* Appends one word to `bundles`: a bundle of the first items, as many as fit in `room`, but at least one and
 * at most `count`. Moves `items` past them, and returns how many it took. */
int64_t fit_bundle(Words *bundles, Template template, size_t room, const char **items, int64_t count);
