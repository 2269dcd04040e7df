/* Durations, timestamps and sizes, and their conversion to and from text. All times and durations are counted
 * in microseconds. */
#pragma once

#include "base/util.h"

typedef int64_t Usec;

constexpr Usec MSEC = 1000;
constexpr Usec SECOND = 1000 * MSEC;
constexpr Usec MINUTE = 60 * SECOND;
constexpr Usec HOUR = 60 * MINUTE;
constexpr Usec DAY = 24 * HOUR;
constexpr Usec NEVER = INT64_MAX;

/* Returns `time + duration`, or NEVER if the sum would overflow. */
static inline Usec usec_after(Usec time, Usec duration) {
    return duration > NEVER - time ? NEVER : time + duration;
}

/* A string that is returned by value, so that `format_size(n).text` can be passed straight to printf(). */
typedef struct ShortText {
    char text[40];
} ShortText;

/* The parsers return 0, -EINVAL if the text is malformed, or -ERANGE if the value is out of range. */
int parse_integer(const char *text, int64_t min, int64_t max, int64_t *result);
int parse_duration(const char *text, Usec *result);  /* "250ms", "1h 30m", "30 sec", "2.5", "never" */
int parse_size(const char *text, int64_t *result);   /* "512M", "2 GB", "2GiB": all powers of 1024 */
int parse_timestamp(const char *text, Usec *result); /* RFC 3339 */

struct tm;
bool date_exists(const struct tm *date); /* unlike 30 February, which strptime() takes */

ShortText format_duration(Usec duration); /* its two largest units: "1h 30m" */
ShortText format_size(int64_t bytes);
ShortText format_timestamp(Usec time); /* "2027-01-02T10:00:00.120Z" */
