/* Runs the scripts of --on-end.
 *
 * The store says when one is due (store/hooks.h). It then becomes an ordinary command in the pool "on-end",
 * where it waits for no other work. So it starts once, outlives a restart, and has a log and an outcome like
 * any job. */
#pragma once

#include "manager/submission.h"
#include "store/hooks.h"

typedef struct Hooks {
    Submissions *submissions;
    bool is_looking;
    FindOwedHooks find;
} Hooks;

/* It is called after every event. */
void hooks_look(Hooks *hooks);
