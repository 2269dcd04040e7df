/* Which server and which stream the options name. */
#pragma once

#include "cli/options.h"

typedef struct Server {
    char *host, *path; /* one of them */
    int port;
    int64_t database;
    bool tls;
    char *user, *password;
    const char *url, *ca_file, *stream;
} Server;

/* Returns NULL, or what is wrong. That never repeats the URL, which may hold a password. */
const char *server_parse_url(Server *server, const char *url);
void server_free(Server *server);

/* It lasts as long as the program, which bad options end. */
const Server *server_of(const Options *options);
