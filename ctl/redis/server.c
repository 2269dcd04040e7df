/* Parses the server's URL, and reads its password. */
#include "redis/server.h"

#include <errno.h>
#include <fcntl.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "view/terminal.h"

constexpr int DEFAULT_PORT = 6379;
constexpr int PASSWORD_SIZE_MAX = 4 * KIB;

static bool skip(const char **text, const char *prefix) {
    bool matches = starts_with(*text, prefix);

    *text += matches ? strlen(prefix) : 0;
    return matches;
}

static char *take_until(const char **text, const char *stops) {
    int length = (int)strcspn(*text, stops);

    *text += length;
    return xasprintf("%.*s", length, *text - length);
}

static const char *parse_host(Server *server, const char *rest) {
    bool bracketed = skip(&rest, "[");
    int64_t port = DEFAULT_PORT;

    server->host = take_until(&rest, bracketed ? "]" : ":/");
    if (!server->host[0] || (bracketed && !skip(&rest, "]")))
        return "the URL names no host";

    AUTO_FREE char *digits = skip(&rest, ":") ? take_until(&rest, "/") : nullptr;
    if (digits && parse_integer(digits, 1, UINT16_MAX, &port) < 0)
        return "the URL's port is not a number from 1 to 65535";
    server->port = (int)port;
    if (*rest && (!skip(&rest, "/") || (*rest && parse_integer(rest, 0, INT32_MAX, &server->database) < 0)))
        return "after its host and port, a URL can have only a database's number, as in /2";
    return nullptr;
}

const char *server_parse_url(Server *server, const char *url) {
    const char *rest = url;
    bool is_local = skip(&rest, "unix://") || skip(&rest, "redis+unix://");

    server->url = url;
    server->tls = !is_local && (skip(&rest, "rediss://") || skip(&rest, "valkeys://"));
    if (!is_local && !server->tls && !skip(&rest, "redis://") && !skip(&rest, "valkey://"))
        return "the URL has to begin with redis://, rediss:// or unix://";
    if (strchr(rest, '@') && !(is_local && *rest == '/')) {
        server->user = take_until(&rest, "@");
        rest++;
    }
    if ((server->user && strchr(server->user, ':')) || strstr(rest, "password="))
        return "anyone here could read a password in the URL; put it in a file, and name that with --password-file";
    if (strpbrk(rest, "?#"))
        return "the URL can have no ? or #";
    if (!is_local)
        return parse_host(server, rest);
    server->path = xstrdup(rest);
    return *rest == '/' ? nullptr
                        : "a socket's path has to be absolute, as in unix:///run/redis/redis-server.sock";
}

void server_free(Server *server) {
    free(server->host);
    free(server->path);
    free(server->user);
    free(server->password);
}

static char *read_password(const char *path) {
    AUTO_BUFFER Buffer text = {};
    int r = read_file_at(AT_FDCWD, path, PASSWORD_SIZE_MAX, &text);

    if (r < 0)
        die(EX_NOINPUT, "cannot read the password in %s: %s", path, strerrordesc_np(-r));

    Slice line = without_byte_order_mark(slice_of(&text));
    while (line.size > 0 && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
        line.size--;
    if (line.size == 0 || strcspn(line.data, "\n") < line.size)
        die(EX_DATAERR, "%s has to hold one line of text, which is the password", path);
    return xasprintf("%.*s", (int)line.size, line.data);
}

/* The unit passes a lone newline if there is no password, because systemd takes no empty default. */
static bool holds_password(const char *credential) {
    AUTO_BUFFER Buffer text = {};

    return read_file_at(AT_FDCWD, credential, PASSWORD_SIZE_MAX, &text) != -ENOENT &&
           !streq(buffer_text(&text), "\n");
}

const Server *server_of(const Options *options) {
    static Server server;
    const char *problem = server_parse_url(&server, options->url ? options->url : "redis://localhost");
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    AUTO_FREE char *credential = credentials ? xasprintf("%s/password", credentials) : nullptr;

    if (problem)
        usage_error("%s", problem);
    if (!options->stream)
        usage_error("say which stream, with --stream NAME");
    if ((options->ca_file || options->cert_file) && !server.tls)
        usage_error("%s needs a URL that begins with rediss://",
                    options->ca_file ? "--ca-file" : "--cert-file");
    if (options->key_file && !options->cert_file)
        usage_error("--key-file needs a --cert-file");
    server.cert_file = options->cert_file;
    server.key_file = options->key_file ? options->key_file : options->cert_file;
    server.stream = options->stream;
    server.ca_file = options->ca_file;
    if (options->password_file || (credential && holds_password(credential)))
        server.password = read_password(options->password_file ? options->password_file : credential);
    else if (server.user)
        usage_error("the URL names a user, whose password has to be in a --password-file");
    unsetenv("CREDENTIALS_DIRECTORY"); /* jobs get this environment */
    return &server;
}
