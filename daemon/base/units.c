/* Parses and formats integers, durations, sizes and timestamps. */
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

typedef struct Unit {
    int64_t factor;
    const char *names[6];
} Unit;

static const Unit duration_units[] = {
    {DAY, {"d", "day", "days"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MSEC, {"ms", "msec", "millisecond", "milliseconds"}},
    {7 * DAY, {"w", "week", "weeks"}},
    {0},
};

static const Unit size_units[] = {
    {1, {"B", "byte", "bytes"}},           {KIB, {"K", "KB", "KiB", "Ki"}},
    {MIB, {"M", "MB", "MiB", "Mi"}},       {KIB * MIB, {"G", "GB", "GiB", "Gi"}},
    {MIB * MIB, {"T", "TB", "TiB", "Ti"}}, {0},
};

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *result) {
    const char *digits = text + (*text == '-' || *text == '+');
    char *end = nullptr;

    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end)
        return -EINVAL;
    if (errno == ERANGE || value < min || value > max)
        return -ERANGE;
    *result = value;
    return 0;
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static int64_t unit_factor(const Unit *units, const char *name, size_t length) {
    for (const Unit *unit = units; unit->factor; unit++)
        for (const char *const *known = unit->names; *known; known++)
            if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
                return unit->factor;
    return 0;
}

/* Reads one number and its unit, and advances `*text` past them. A number that ends the text without a unit
 * is multiplied by `bare_factor`, or refused if that is 0. */
static int parse_quantity(const char **text, const Unit *units, int64_t bare_factor, double *result) {
    size_t digits = strspn(*text, "0123456789.");
    char *end = nullptr;
    double number = strtod(*text, &end);

    if (digits == 0 || end != *text + digits)
        return -EINVAL;
    const char *name = skip_blanks(end);
    size_t length = 0;
    while (isalpha((unsigned char)name[length]))
        length++;
    int64_t factor = length > 0 ? unit_factor(units, name, length) : *name ? 0 : bare_factor;
    if (factor == 0)
        return -EINVAL;
    *result = number * (double)factor;
    *text = skip_blanks(name + length);
    return 0;
}

int parse_duration(const char *text, Usec *result) {
    double total = 0;
    int64_t bare_factor = SECOND;

    text = skip_blanks(text);
    if (strncasecmp(text, "never", 5) == 0 && !*skip_blanks(text + 5)) {
        *result = NEVER;
        return 0;
    }
    do {
        double part = 0;
        if (parse_quantity(&text, duration_units, bare_factor, &part) < 0)
            return -EINVAL;
        total += part;
        bare_factor = 0; /* the 30 of "1h 30" could be minutes or seconds */
    } while (*text);
    if (total > 100.0 * 365 * DAY)
        return -ERANGE;
    *result = (Usec)(total + 0.5);
    return 0;
}

int parse_size(const char *text, int64_t *result) {
    double bytes = 0;

    text = skip_blanks(text);
    if (parse_quantity(&text, size_units, 1, &bytes) < 0 || *text)
        return -EINVAL;
    if (bytes > (double)(MIB * MIB * MIB))
        return -ERANGE;
    *result = (int64_t)bytes;
    return 0;
}

ShortText format_duration(Usec duration) {
    ShortText out = {"never"};

    if (duration == NEVER)
        return out;
    if (duration < SECOND) {
        snprintf(out.text, sizeof out.text, "%dms", (int)(MAX(duration, 0) / MSEC));
    } else if (duration < MINUTE) {
        Usec step = duration < 10 * SECOND ? SECOND / 10 : SECOND;
        snprintf(out.text, sizeof out.text, "%gs", (double)(duration - duration % step) / SECOND);
    } else {
        const Unit *major = duration_units;
        while (duration < major->factor)
            major++;
        const Unit *minor = major + 1;
        int rest = (int)(duration % major->factor / minor->factor);
        int length =
            snprintf(out.text, sizeof out.text, "%" PRId64 "%s", duration / major->factor, major->names[0]);
        if (rest > 0)
            snprintf(out.text + length, sizeof out.text - (size_t)length, " %d%s", rest, minor->names[0]);
    }
    return out;
}

ShortText format_size(int64_t bytes) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    ShortText out;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024; unit++)
        value /= 1024;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, value, names[unit]);
    return out;
}

ShortText format_timestamp(Usec time) {
    ShortText out;
    struct tm parts;
    time_t seconds = time / SECOND;

    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(out.text + length, sizeof out.text - length, ".%03dZ", (int)(time % SECOND / MSEC));
    return out;
}

/* Returns the end of the offset from UTC, or NULL. */
static const char *read_offset(const char *text, Usec *offset) {
    struct tm parts = {};

    *offset = 0;
    if (*text == 'Z' || *text == 'z')
        return text + 1;

    const char *end = *text == '+' || *text == '-' ? strptime(text, "%z", &parts) : nullptr;
    *offset = parts.tm_gmtoff * SECOND;
    return end;
}

bool date_exists(const struct tm *date) {
    struct tm normal = {.tm_year = date->tm_year, .tm_mon = date->tm_mon, .tm_mday = date->tm_mday};

    timegm(&normal);
    return normal.tm_mday == date->tm_mday;
}

int parse_timestamp(const char *text, Usec *result) {
    struct tm parts = {};
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    Usec fraction = 0, offset = 0;

    at = at && *at && strchr("Tt ", *at) ? strptime(at + 1, "%H:%M:%S", &parts) : nullptr;
    if (at && *at == '.')
        for (Usec unit = SECOND / 10; isdigit((unsigned char)*++at); unit /= 10)
            fraction += unit * (*at - '0');
    at = at ? read_offset(at, &offset) : nullptr;
    if (!at || *at || !date_exists(&parts))
        return -EINVAL;
    *result = timegm(&parts) * SECOND + fraction - offset;
    return 0;
}
