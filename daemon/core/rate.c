/* Keeps the times of a pool's latest starts. */
#include "core/rate.h"

#include "core/pool.h"

constexpr Usec MARGIN_MAX = SECOND;

Usec rate_span(Rate rate) {
    return rate.period + MIN(rate.period / 50, MARGIN_MAX);
}

Usec rate_allows_at(const Pool *pool) {
    const RateWindow *window = &pool->rate_window;
    Rate rate = pool->limits.rate;
    int64_t left = rate.count - window->unlaunched;

    if (rate.count == 0 || left > (int64_t)window->starts.count)
        return window->throttled_until;
    if (left <= 0)
        return NEVER;
    return MAX(window->starts.items[window->starts.count - (size_t)left] + rate_span(rate),
               window->throttled_until);
}

void rate_note_start(Pool *pool, Usec time) {
    RateWindow *window = &pool->rate_window;
    size_t kept = (size_t)pool->limits.rate.count;

    if (kept == 0)
        return;
    if (window->starts.count >= 2 * kept) {
        memmove(window->starts.items, window->starts.items + window->starts.count - kept,
                kept * sizeof(Usec));
        window->starts.count = kept;
    }
    ARRAY_ADD(&window->starts, time);
}

void rate_throttle(Pool *pool, Usec until) {
    pool->rate_window.throttled_until = MAX(pool->rate_window.throttled_until, until);
}
