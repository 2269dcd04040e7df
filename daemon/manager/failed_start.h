/* What a daemon that cannot start owes to the clients of a socket unit.
 *
 * systemd starts the daemon again for as long as a connection waits on the socket. So the daemon answers each
 * with the reason, and marks itself stopped, so that clients which only wait for it do not connect again. The
 * next command starts it anew. Without a socket unit, these functions do nothing. */
#pragma once

#include "manager/instance.h"

/* A configuration error may quote the file, so only clients who could read the file are told it. */
void failed_start_report_mistake(const Instance *instance, const char *mistake);

/* Any other reason goes only to root and the daemon's user. The second takes it from the log's last error. */
void failed_start_report(const Instance *instance, const char *reason);
void failed_start_report_error(const Instance *instance);
