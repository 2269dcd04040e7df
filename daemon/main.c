/* The entry point of wpd. It reads the options and the configuration, and sets up the process. The
 * daemon's work begins in manager/manager.c. */
#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "config/config.h"
#include "control/listener.h"
#include "exec/cgroup_tree.h"
#include "manager/failed_start.h"
#include "methods/methods.h"

typedef struct Options {
    const char *config, *directory, *cgroup;
    bool check, user, verbose, delegated;
    bool are_wrong; /* the mistake has already been printed on standard error */
} Options;

static const char usage[] =
    "Usage: wpd [--config FILE] [--dir DIR] [--check [--user]] [--verbose] [--delegated | --cgroup DIR]\n"
    "\n"
    "Runs the job queues and workers that wpctl talks to. It stays in the foreground.\n"
    "\n"
    "  --config FILE  read this configuration file, which must exist\n"
    "  --dir DIR      keep wpd.conf, the store and the socket in this directory\n"
    "  --check        only check the configuration of the daemon that wpctl would use; exit 0 or 78\n"
    "  --user         with --check: that of your own daemon\n"
    "  --verbose      log the start and end of every job\n"
    "  --delegated    its cgroup is its own to manage, as with Delegate=yes in a unit\n"
    "  --cgroup DIR   run the jobs below this cgroup, which is wpd's to manage\n"
    "  --version      print the version\n"
    "\n"
    "Examples:\n"
    "  systemctl start wpd\n"
    "  wpd --dir /tmp/trial & export WPD_SOCKET=/tmp/trial/wpd.sock\n";

static const struct option known_options[] = {
    {"config", required_argument, nullptr, 'c'}, {"dir", required_argument, nullptr, 'd'},
    {"check", no_argument, nullptr, 't'},        {"verbose", no_argument, nullptr, 'v'},
    {"delegated", no_argument, nullptr, 'D'},    {"cgroup", required_argument, nullptr, 'C'},
    {"version", no_argument, nullptr, 'V'},      {"help", no_argument, nullptr, 'h'},
    {"user", no_argument, nullptr, 'u'},         {0},
};

static Options parse_options(int argc, char **argv) {
    Options options = {};

    for (int letter; (letter = getopt_long(argc, argv, "h", known_options, nullptr)) >= 0;) {
        switch (letter) {
        case 'c':
            options.config = optarg;
            break;
        case 'd':
            options.directory = optarg;
            break;
        case 't':
            options.check = true;
            break;
        case 'u':
            options.user = true;
            break;
        case 'v':
            options.verbose = true;
            break;
        case 'D':
            options.delegated = true;
            break;
        case 'C':
            options.cgroup = optarg;
            break;
        case 'V':
        case 'h':
            fputs(letter == 'h' ? usage : "wpd " WPD_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        default:
            fputs("See `wpd --help`.\n", stderr);
            return (Options){.are_wrong = true};
        }
    }
    const char *complaint = optind < argc ? "this is the daemon, and takes only options; commands go to wpctl"
                            : options.directory && !options.directory[0] ? "--dir is empty"
                            : options.cgroup && options.delegated ? "give either --cgroup or --delegated"
                            : options.user && !options.check
                                ? "--user goes with --check; a daemon that you start is your own anyway"
                                : nullptr;
    if (complaint)
        fprintf(stderr, "wpd: %s\n", complaint);
    options.are_wrong = complaint != nullptr;
    return options;
}

static const char *choose_paths_as_wpctl(const Options *options, Paths *paths) {
    DaemonKind kind = DAEMON_OWN;
    const char *problem = paths_for_client(paths, (DaemonChoice){.user = options->user}, &kind);

    return kind == DAEMON_NAMED ? paths_complete(paths, &kind) : problem;
}

/* Chooses the paths of the daemon's files. Returns NULL, or the reason why it cannot. */
static const char *choose_paths(const Options *options, Paths *paths) {
    AUTO_FREE char *directory = options->directory ? absolute_path(options->directory) : nullptr;
    AUTO_FREE char *config = options->config ? absolute_path(options->config) : nullptr;
    const char *problem = nullptr;

    if ((options->directory && !directory) || (options->config && !config))
        return "the working directory is gone";
    if (directory)
        paths_for_directory(paths, directory);
    else if (options->check && !config)
        problem = choose_paths_as_wpctl(options, paths);
    else if (geteuid() == 0)
        paths_for_system(paths);
    else
        problem = paths_for_user(paths);
    if (config) {
        free(paths->config);
        paths->config = TAKE(config);
    }
    return problem;
}

static void inspect_host(const Options *options, Instance *instance) {
    struct rlimit raise_by = {};

    /* The system's file is checked as root's daemon would read it, whoever runs the check. */
    bool for_root = options->check && !options->user && streq(instance->paths.config, SYSTEM_CONFIG);
    instance->host.user = for_root ? 0 : geteuid();
    getrlimit(RLIMIT_NICE, &raise_by);
    int own = getpriority(PRIO_PROCESS, 0), by_limit = 20 - (int)MIN(raise_by.rlim_cur, 40);
    instance->host.nice_min = instance->host.user == 0 ? -20 : MIN(own, by_limit);
    if (options->check)
        cgroup_tree_guess(&instance->host);
    else if (options->cgroup)
        instance->cgroup_path = cgroup_tree_find_named(options->cgroup, &instance->host);
    else
        instance->cgroup_path = cgroup_tree_find(options->delegated, &instance->host);
    instance->cannot_leave_jobs = instance->is_service && !(options->cgroup && instance->cgroup_path);
    if (options->cgroup && !options->check && !instance->cgroup_path)
        log_warning("%s, so jobs get no cgroups%s", instance->host.no_cgroup,
                    instance->cannot_leave_jobs ? ", and a restart ends them" : "");
}

/* A restart may be asked for at any moment, and the signal's default action would end the daemon. */
static void defer_restart_signal() {
    sigset_t restart;

    sigemptyset(&restart);
    sigaddset(&restart, SIGUSR2);
    sigprocmask(SIG_BLOCK, &restart, nullptr);
}

/* This must run before any thread starts, so that all threads inherit the signal mask and signals reach
 * only the event loop. */
static void prepare_process() {
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGUSR2);
    sigprocmask(SIG_SETMASK, &handled, nullptr);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    umask(077);
    mallopt(M_ARENA_MAX, 2); /* each further arena would keep memory of its own */
    reuse_large_allocations();
    /* If an allocation could fail, jansson would leave parts out of a message. */
    json_set_alloc_funcs(xmalloc, free);
    if (chdir("/") < 0)
        log_warning("cannot leave the working directory: %s", strerrordesc_np(errno));
}

static int run(Instance *instance, Config *config) {
    prepare_process();
    int r = instance_claim(instance);
    if (r < 0)
        failed_start_report_error(instance);
    int exit_code = r == -EBUSY ? EX_UNAVAILABLE
                    : r < 0     ? EX_CANTCREAT
                                : manager_run(instance, config, methods_dispatch);

    instance_release(instance);
    return exit_code;
}

static int refuse_configuration(const Instance *instance, const char *mistake) {
    fprintf(stderr, "wpd: %s\n", mistake);
    failed_start_report_mistake(instance, mistake);
    return EX_CONFIG;
}

static int configure_and_run(const Options *options, Instance *instance) {
    Config config = {};
    int exit_code = EXIT_SUCCESS;

    inspect_host(options, instance);
    AUTO_FREE char *mistake =
        config_load(instance->paths.config, instance->config_named, &instance->host, &config);
    if (mistake) {
        exit_code = refuse_configuration(instance, mistake);
    } else if (options->check) {
        AUTO_FREE char *name = quoted(instance->paths.config);
        printf(access(instance->paths.config, F_OK) == 0 ? "%s is valid\n"
                                                         : "%s does not exist, so the defaults apply\n",
               name);
    } else {
        exit_code = run(instance, &config);
    }
    settings_free(&config.settings);
    free(instance->cgroup_path);
    return exit_code;
}

/* If a socket unit has passed a socket, the daemon uses that instead of creating its own. */
static int inherit_listener(Instance *instance) {
    char *path = nullptr;
    int fd = listener_inherit(&path);

    instance->listener = MAX(fd, -1);
    if (fd < 0)
        return fd == -ENOENT
                   ? 0
                   : log_failure(fd, "the socket unit must pass one Unix stream socket, with a path");
    free(instance->paths.socket);
    instance->paths.socket = path;
    return 0;
}

/* Links are not resolved, because an upgrade may point them at another program. */
static char *path_as_started() {
    const char *given = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    char *absolute = absolute_path(given);

    return absolute ? absolute : xstrdup(given);
}

int main(int argc, char **argv) {
    defer_restart_signal();
    fill_standard_streams();
    Options options = parse_options(argc, argv);
    AUTO_FREE char *program = path_as_started();
    Instance instance = {.program = program,
                         .directory_named = options.directory,
                         .config_named = options.config,
                         .verbose = options.verbose,
                         .is_service = !options.check && getenv("NOTIFY_SOCKET")};
    int exit_code = EX_USAGE;

    log_open(options.verbose);
    const char *problem = choose_paths(&options, &instance.paths);
    if (inherit_listener(&instance) < 0) {
        exit_code = EX_OSERR;
    } else if (options.are_wrong) {
        failed_start_report(&instance, "its unit gives it options that it does not take");
    } else if (problem) {
        AUTO_FREE char *reason = xasprintf("cannot tell where its files are: %s; use --dir", problem);
        fprintf(stderr, "wpd: %s\n", reason);
        failed_start_report(&instance, reason);
        exit_code = EX_CONFIG;
    } else {
        exit_code = configure_and_run(&options, &instance);
    }
    exit_code = instance_exit_code(&instance, exit_code);
    paths_free(&instance.paths);
    return exit_code;
}
