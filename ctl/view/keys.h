/* The keys that a user presses on a terminal. */
#pragma once

/* A key that is not named here is its byte. */
typedef enum Key {
    KEY_ENTER = '\n',
    KEY_ESCAPE = '\033',
    KEY_UP = 256,
    KEY_DOWN,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_HOME,
    KEY_END,
    KEY_UNKNOWN,
    KEY_HANGUP, /* the terminal has gone */
} Key;

/* Reads one key from standard input, which must be readable. */
int read_key();
