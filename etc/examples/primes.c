/* A handler in C that factors numbers. It needs no JSON library, since its payloads are bare numbers.
 *
 *     handler = ["/usr/local/bin/primes"];
 *     $ seq 90 92 | wpctl map -k -p primes
 *     [2,3,3,5]
 *     [7,13]
 *     [2,2,23]
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_factors(FILE *out, unsigned long long number) {
    const char *separator = "";

    for (unsigned long long factor = 2; factor <= number / factor; factor += factor == 2 ? 1 : 2)
        for (; number % factor == 0; number /= factor, separator = ",")
            fprintf(out, "%s%llu", separator, factor);
    if (number > 1)
        fprintf(out, "%s%llu", separator, number);
}

/* wpd writes the members of a job in one order: id, attempt, payload. */
static void answer(FILE *out, const char *job) {
    long long id = strtoll(strchr(job, ':') + 1, nullptr, 10);
    const char *payload = strstr(job, "\"payload\":") + strlen("\"payload\":");
    char *end = nullptr;

    errno = 0;
    unsigned long long number = strtoull(payload, &end, 10);
    if (errno != 0 || *payload == '-' || strcmp(end, "}\n") != 0) {
        fprintf(out, "{\"id\":%lld,\"error\":\"not a whole number below 2^64\",\"retry\":false}\n", id);
        return;
    }
    fprintf(out, "{\"id\":%lld,\"result\":[", id);
    print_factors(out, number);
    fputs("]}\n", out);
}

int main() {
    static FILE *jobs, *answers; /* they stay open until the exit */
    char *job = nullptr;
    size_t size = 0;

    jobs = fdopen(3, "r");
    answers = fdopen(4, "w");
    if (!jobs || !answers) {
        fputs("This is a handler for wpd; see wpd-handler(7).\n", stderr);
        return EXIT_FAILURE;
    }
    setvbuf(answers, nullptr, _IOLBF, 0);
    fputs("{\"ready\":true}\n", answers);
    while (getline(&job, &size, jobs) > 0)
        answer(answers, job);
    free(job);
    return EXIT_SUCCESS;
}
