/* The work of a backup's thread. The database is the first file to be made, and gets its real name last. So
 * whenever the work is cut off, what is left is either whole or is known to be unfinished. */
#pragma once

#include "store/backup.h"

/* Fills in the backup's results. After a failure, it removes what it has made. */
void backup_copy_files(Backup *backup);

/* Only the first failure is kept. Returns false. */
bool backup_fail(Backup *backup, BackupResult result, const char *format, ...) PRINTF_LIKE(3);
