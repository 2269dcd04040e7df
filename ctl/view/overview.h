/* The parts of what `status` and `top` show. */
#pragma once

#include <jansson.h>

void print_daemon(const json_t *status);
void print_resources(const json_t *status);
void print_attention(const json_t *status);

/* These print the sections of a pool. print_load() begins with an empty line. */
void print_load(const json_t *pool);
void print_counters(const json_t *pool);
void print_measures(const json_t *pool);
void print_workers(const json_t *pool, size_t lines_max);
