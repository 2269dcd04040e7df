/* Words each reason, with the figures behind it. */
#include "core/move.h"

#include <inttypes.h>

static int decimals(double rate) {
    return rate < 1 ? 2 : rate < 100;
}

static char *explain_reason(Move move) {
    int digits = decimals(MAX(move.before, move.after));

    switch (move.reason) {
    case MOVE_BOUNDS:
        return xstrdup("as its bounds have changed");
    case MOVE_IDLE:
        return xstrdup("as it was idle, and the next jobs may be different");
    case MOVE_TRIAL:
        return xasprintf("to see whether %s than %.*f jobs/s",
                         move.to > move.from ? "it does more" : "it does no less", digits, move.before);
    case MOVE_GAINED:
        return xasprintf("as the last step up took it from %.*f to %.*f jobs/s", digits, move.before, digits,
                         move.after);
    case MOVE_KEPT:
        return xasprintf("where it does %.*f jobs/s against %.*f", digits, move.after, digits, move.before);
    case MOVE_RETURNED:
        return xasprintf("as %" PRId64 " did %s: %.*f jobs/s against %.*f", move.from,
                         move.from > move.to ? "not do clearly more" : "not keep up", digits, move.after,
                         digits, move.before);
    case MOVE_CPUS_IDLE:
        return xstrdup("as CPUs are idle, and its jobs are too long to measure");
    case MOVE_CPUS_CROWDED:
        return xstrdup("as its jobs mostly waited for a CPU");
    case MOVE_MEMORY:
        return xasprintf("as memory would run short if each took %s", format_size((int64_t)move.after).text);
    default:
        return xasprintf("as failures rose from %.0f%% to %.0f%% of attempts", 100 * move.before,
                         100 * move.after);
    }
}

char *move_explain(Move move) {
    if (move.reason == MOVE_FIRST)
        return xasprintf("began with %" PRId64 " worker%s, and tries more when jobs queue", move.to,
                         plural(move.to));

    AUTO_FREE char *reason = explain_reason(move);
    return xasprintf("%s from %" PRId64 " to %" PRId64 " worker%s, %s",
                     move.to > move.from ? "grew" : "shrank", move.from, move.to, plural(move.to), reason);
}

const char *growth_limit_explain(GrowthLimit limit) {
    static const char *const texts[] = {
        [LIMIT_SETTING] = "it is at auto_max_workers",
        [LIMIT_TOTAL_WORKERS] = "more would pass max_total_workers",
        [LIMIT_SLOTS] = "there are no slots for more",
        [LIMIT_MEMORY] = "there is no memory for more",
        [LIMIT_MEMORY_UNKNOWN] = "it waits to see how much memory its jobs take",
        [LIMIT_CPUS] = "the CPUs that it may use are busy",
    };

    return texts[limit];
}
