/* A handler's program, as its pool's settings describe it. Each worker has a copy of its own, since a reload
 * may free the settings while the worker still needs them. */
#pragma once

#include "core/settings.h"

typedef struct Program {
    Identity owner;
    Words arguments, environment;
    char *directory;
} Program;

Program program_of_handler(const HandlerSettings *handler);
Program program_copy(const Program *program);
void program_free(Program *program);
