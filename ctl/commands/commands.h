/* The commands of wpctl. Each is defined in the file that carries it out. */
#pragma once

#include "cli/options.h"

extern const Command command_status, command_add, command_remove, command_submit, command_run, command_map,
    command_wait, command_list, command_show, command_log, command_cancel, command_pause, command_resume,
    command_reload, command_retry, command_prioritize, command_clean, command_top, command_events,
    command_metrics, command_backup, command_daemon, command_edit, command_signal;
