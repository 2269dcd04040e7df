/* Which server and which stream the options name. */
#pragma once

#include "cli/options.h"

typedef struct Server {
    char *host, *path; /* exactly one is set */
    int port;
    int64_t database;
    bool tls;
    char *user, *password;
    const char *url, *ca_file, *cert_file, *key_file, *stream;
} Server;

/* Returns NULL, or what is wrong. The message never repeats the URL, which may hold a password. */
const char *server_parse_url(Server *server, const char *url);
void server_free(Server *server);

/* The result stays valid until the program exits. Bad options end the program. */
const Server *server_of(const Options *options);
