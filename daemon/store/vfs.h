/* SQLite's "unix-excl", with two changes that make writing cheaper.
 *
 * Adjacent writes are joined, since SQLite writes each page by itself, and in its log each page's header too.
 * Bytes reach the file before anything else is done with it. So the other connection sees all that has been
 * flushed, which is every commit under `synchronous = FULL`, and every checkpoint since those are whole.
 *
 * The log grows in steps, since a flush takes twice as long when the file's length has changed. */
#pragma once

/* Registers it, and returns its name. */
const char *vfs_register();
