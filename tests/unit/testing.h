/* cmocka, with the headers that it wants before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name([[maybe_unused]] void **state)

#define assert_contains(text, part)                                                                          \
    do {                                                                                                     \
        const char *actual = (text);                                                                         \
        if (!actual || !strstr(actual, part))                                                                \
            fail_msg("\"%s\" is not in \"%s\"", part, actual ? actual : "(nothing)");                        \
    } while (0)
