/* The entry point of wpctl, with its table of commands. */
#include <errno.h>
#include <unistd.h>

#include "cli/program.h"
#include "commands/commands.h"

static const Command *const commands[] = {
    &command_submit,     &command_run,     &command_map,    &command_wait,   &command_list,
    &command_show,       &command_log,     &command_cancel, &command_retry,  &command_edit,
    &command_prioritize, &command_signal,  &command_clean,  &command_status, &command_top,
    &command_events,     &command_metrics, &command_add,    &command_remove, &command_pause,
    &command_resume,     &command_reload,  &command_backup, &command_daemon, nullptr,
};

/* What the commands are called in other tools. */
static const Synonym synonyms[] = {
    {"ls", "list"},
    {"kill", "cancel"},
    {"rm", "cancel"},
    {"restart", .advice = "retry runs a job again, and `wpctl daemon restart` restarts the daemon"},
    {"delete", "clean"},
    {"stop", .advice = "cancel stops a job, and `wpctl daemon stop` stops the daemon"},
    {"cat", "log"},
    {"tail", "log"},
    {"follow", "log"},
    {"info", "show"},
    {"enqueue", "submit"},
    {"exec", "run"},
    {"move",
     .advice = "`wpctl edit JOBS --to POOL` moves jobs to another pool, and prioritize within their queue"},
    {"hold", "pause"},
    {"stash", "pause"},
    {"release", "resume"},
    {"switch", "prioritize"},
    {0},
};

static const Program wpctl = {
    .name = "wpctl",
    .summary = "Queues jobs with wpd, and manages its workers.",
    .commands = commands,
    .synonyms = synonyms,
    .common = TAKES_DAEMON | TAKES_HELP,
    .described = TAKES_JSON,
    .remark =
        "JOBS is ids such as 17 or 5-9, or a selection among your jobs: --label L, --state S,\n--since DUR, --last, --key K, --group G, -p POOL.",
    .examples = "  wpctl submit make -j4\n"
                "  ls *.log | wpctl map gzip\n"
                "  wpctl log -f 17\n",
};

/* WirePlumber also has a program called wpctl. If it was installed after ours, ours may hide it in PATH,
 * so this runs WirePlumber's in that case. Ours is always available as workpoolctl. */
static void exec_wireplumber_if_meant(char **argv) {
    static const char theirs[] = "/usr/bin/wpctl", ours[] = "/workpoolctl";

    if (!streq(program_invocation_short_name, "wpctl") || access(theirs, X_OK) < 0)
        return;
    AUTO_FREE char *self = realpath("/proc/self/exe", nullptr);
    AUTO_FREE char *other = realpath(theirs, nullptr);
    if (self && other && streq(strrchr(self, '/'), ours) && !streq(strrchr(other, '/'), ours))
        execv(theirs, argv);
}

int main(int argc, char **argv) {
    exec_wireplumber_if_meant(argv);
    return program_run(&wpctl, argc, argv);
}
