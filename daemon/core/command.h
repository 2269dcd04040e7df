/* From a batch's words and a job's item to the command that runs. */
#pragma once

#include "core/record.h"

/* Returns NULL, or why the words cannot be used, for the caller to free. */
char *command_check(const Batch *batch);

/* `item` is NULL unless the batch is mapped. */
void command_add_arguments(Buffer *words, const Batch *batch, const char *item);

/* The command as one printable line, as a person would have typed it. */
char *command_describe(const Batch *batch, const char *item);
