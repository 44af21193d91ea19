/* Follows each rank from start to exit, completes fences across hosts, answers the ranks' questions, and
 * decides how it all ended.
 *
 * A spawned job has daemons of its own. Until it has opened a port for its parents, its failure is only the
 * answer to their call. After that it is like the first job: any rank's failure ends all, and mpiexec waits
 * for all. */
#include "tools/mpiexec/job.h"

#include "tools/mpiexec/console.h"
#include "tools/mpiexec/findings.h"
#include "tools/mpiexec/fleet.h"
#include "tools/mpiexec/names.h"
#include "tools/mpiexec/output.h"
#include "tools/mpiexec/process.h"
#include "tools/mpiexec/spawn.h"
#include "tools/mpiexec/trace.h"
#include "tools/mpiexec/watch.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A script may run several MPI programs in turn, so a rank can join more than once. */
struct rank {
    struct job *job;
    int joins;
    bool inside; /* between MPI_Init and MPI_Finalize */
    int wait_status;
};

struct job {
    struct job *next; /* of those that have not ended */
    struct plan plan;
    struct launch launch;
    struct fleet *fleet;
    struct watch *watch;
    int number;           /* 0 for the first */
    int first_label;      /* of its ranks' output */
    struct rank *spawner; /* until it has been answered */
    bool abandoned;       /* the answer was a refusal */
    int most_joins;
    int earliest_leaver; /* of the ranks that have exited, the first with the fewest joins; or -1 */
    struct evbuffer *fence_data;
    int fence_arrivals;
    struct rank ranks[];
};

static struct job *jobs, *first_job;
static struct event_base *base;
static int timeout;

/* Times from the start of an inquiry, in ticks. A rank that is in no long wait by the first is looked at. */
enum { INQUIRY_TICK_MS = 50, INQUIRY_SAMPLE = 10, INQUIRY_END = 60 };

static bool failed, interrupted, inquiring;
static int exit_status;
static char *verdict;

static int number_of(const struct rank *rank)
{
    return (int)(rank - rank->job->ranks);
}

static const char *host_of(const struct rank *rank)
{
    const struct plan *plan = &rank->job->plan;
    return plan->hosts.items[plan->ranks[number_of(rank)].host];
}

static char *about_rank(const struct rank *rank, const char *separator, const char *text)
{
    const struct job *job = rank->job;
    const struct program *program = &job->plan.programs[job->plan.ranks[number_of(rank)].program];
    const char *whose =
        job->number ? text_format(" of spawned job %d (%s)", job->number, *program->arguments.items) : "";
    return text_format("rank %d%s on %s%s%s", number_of(rank), whose, host_of(rank), separator, text);
}

static char *describe_exit(const struct rank *rank, const char *circumstance)
{
    return about_rank(rank, " ", text_format("%s%s", process_describe(rank->wait_status), circumstance));
}

static void answer(const struct rank *rank, bool granted, const char *text)
{
    char *data = text_format("%c%s", granted ? '+' : '-', text);
    fleet_send(rank->job->fleet, rank->job->plan.ranks[number_of(rank)].host,
               (struct message){MESSAGE_ANSWER, number_of(rank), 0, data, strlen(data)});
    free(data);
}

static void stop_all(void)
{
    inquiring = false;
    for (struct job *job = jobs; job; job = job->next)
        fleet_stop(job->fleet);
}

/* Ends every job. Only the first cause is kept, and it is printed last. It may be NULL. */
static void fail_all(int status, char *cause)
{
    /* Ctrl-C reaches the ranks too, and their deaths are not its cause. */
    static bool looked;
    if (!looked && !interrupted) {
        looked = true;
        process_take_signals();
    }
    if (failed)
        return;
    failed = true;
    exit_status = status;
    verdict = cause;
    stop_all();
}

static void print_places(const struct job *job)
{
    char *text = text_format(job->number ? "mpiexec: the ranks of spawned job %d are here:"
                                         : "mpiexec: the ranks are here:",
                             job->number);
    watch_report(job->watch, &text);
    text_append(&text, "\n");
    console_write(-1, STDERR_FILENO, text, strlen(text));
    free(text);
}

static void on_inquiry_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    static int ticks;
    bool known = true;
    ticks++;
    for (struct job *job = jobs; job && inquiring; job = job->next) {
        for (int rank = 0; rank < job->plan.size; rank++) {
            if (watch_knows(job->watch, rank))
                continue;
            known = false;
            if (ticks == INQUIRY_SAMPLE)
                fleet_send(job->fleet, job->plan.ranks[rank].host,
                           (struct message){MESSAGE_SAMPLE, .rank = rank});
        }
    }
    if (!known && ticks < INQUIRY_END) {
        process_after(base, INQUIRY_TICK_MS, on_inquiry_tick, NULL);
        return;
    }
    for (struct job *job = jobs; job && inquiring; job = job->next)
        if (job->most_joins)
            print_places(job);
    if (inquiring)
        stop_all();
}

/* Like fail_all, but first says where each rank is. */
static void inquire_and_fail(int status, char *cause)
{
    if (failed)
        return;
    failed = inquiring = true;
    exit_status = status;
    verdict = cause;
    for (struct job *job = jobs; job; job = job->next)
        watch_inquire(job->watch);
    fleet_broadcast((struct message){.type = MESSAGE_INQUIRE});
    on_inquiry_tick(-1, 0, NULL);
}

static void job_fail(struct job *job, int status, char *cause)
{
    if (job->spawner) {
        answer(job->spawner, false, cause);
        job->spawner = NULL;
        job->abandoned = true;
        fleet_stop(job->fleet);
    } else if (!job->abandoned) {
        fail_all(status, cause);
    }
}

static void on_job_end(struct job *job)
{
    struct job **link = &jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    names_forget(job);
    if (job->number)
        spawn_release(&job->plan);
    if (jobs)
        return;
    fleet_sweep();
    trace_close();
    if (findings_conclude() && !exit_status)
        exit_status = EXIT_FINDING;
    const char *codes = output_exit_codes();
    console_write(-1, STDOUT_FILENO, codes, strlen(codes));
    if (verdict) {
        char *line = text_format("mpiexec: %s\n", verdict);
        console_write(-1, STDERR_FILENO, line, strlen(line));
    }
    console_flush(interrupted);
    _exit(exit_status);
}

static void job_lose_host(struct job *job, int host, bool reached, const char *cause)
{
    int rank = 0;
    while (job->plan.ranks[rank].host != host)
        rank++;
    job_fail(
        job, EXIT_FAILURE,
        about_rank(&job->ranks[rank], reached ? ": lost the host: " : ": cannot reach the host: ", cause));
}

static void fail_by_exit(const struct rank *rank, const char *circumstance)
{
    int status = WEXITSTATUS(rank->wait_status);
    job_fail(rank->job, status ? status : EXIT_FAILURE, describe_exit(rank, circumstance));
}

static void check_for_absentee(struct job *job)
{
    if (!failed && job->earliest_leaver >= 0 && job->ranks[job->earliest_leaver].joins < job->most_joins)
        fail_by_exit(&job->ranks[job->earliest_leaver], " before MPI_Init, while other ranks wait for it");
}

static void on_rank_exit(struct rank *rank, int wait_status)
{
    struct job *job = rank->job;
    rank->wait_status = wait_status;
    watch_set_stage(job->watch, number_of(rank), STAGE_EXITED);
    output_note_exit(job->first_label + number_of(rank), wait_status);
    if (failed || job->abandoned)
        return;
    if (WIFSIGNALED(wait_status)) {
        job_fail(job, EXIT_SIGNAL + WTERMSIG(wait_status), describe_exit(rank, ""));
    } else if (rank->inside) {
        fail_by_exit(rank, " without calling MPI_Finalize");
    } else if (job->spawner) {
        fail_by_exit(rank, " before MPI_Init");
    } else {
        if (!exit_status && WEXITSTATUS(wait_status)) { /* nobody depends on it, so the others run on */
            exit_status = WEXITSTATUS(wait_status);
            verdict = describe_exit(rank, "");
        }
        if (job->earliest_leaver < 0 || rank->joins < job->ranks[job->earliest_leaver].joins)
            job->earliest_leaver = number_of(rank);
        check_for_absentee(job);
    }
}

static void on_fence(struct job *job, const struct message *message)
{
    evbuffer_add(job->fence_data, message->data, message->size);
    if (++job->fence_arrivals < job->plan.hosts.count)
        return;
    size_t size = evbuffer_get_length(job->fence_data);
    fleet_send(job->fleet, -1,
               (struct message){.type = MESSAGE_FENCE,
                                .data = (char *)evbuffer_pullup(job->fence_data, -1),
                                .size = size});
    evbuffer_drain(job->fence_data, size);
    job->fence_arrivals = 0;
}

static void on_trace(const struct message *message)
{
    char *complaint = trace_write(message->data, message->size);
    if (complaint)
        fail_all(EXIT_FAILURE, complaint);
}

static void take_finding(const char *key, const char *text)
{
    char *complaint = findings_take(key, text);
    if (complaint)
        fail_all(EXIT_FAILURE, complaint);
}

static void on_finding(void *context, const struct finding *finding)
{
    struct job *job = context;
    if (failed || job->abandoned)
        return;
    const bool swap = strcmp(finding->where[0], finding->where[1]) > 0;
    char *key = text_format("%s\n%s %s", finding->kind, finding->where[swap], finding->where[!swap]);
    char *text = text_format("error: %s%s", finding->kind, finding->text);
    take_finding(key, text);
    free(key);
    free(text);
    if (finding->ends_job)
        job_fail(job, EXIT_FINDING, text_format("ended the job after a %s", finding->kind));
}

static bool job_receive(struct job *job, int host, const struct message *message);

static struct job *job_make(const struct plan *plan, const struct launch *launch)
{
    static const struct fleet_handlers handlers = {job_receive, job_lose_host, on_job_end};
    struct job *job = allocate(1, sizeof *job + (size_t)plan->size * sizeof *job->ranks);
    *job = (struct job){jobs, *plan, *launch, .earliest_leaver = -1, .fence_data = evbuffer_new()};
    for (int rank = 0; rank < plan->size; rank++)
        job->ranks[rank].job = job;
    job->watch = watch_make(plan->size, on_finding, job);
    job->fleet = fleet_make(job, &job->plan, &job->launch, &handlers);
    return jobs = job;
}

static void spawn(struct rank *spawner, const struct strings *fields)
{
    static int spawned;
    struct plan plan = first_job->plan;
    struct launch launch = first_job->launch;
    char *complaint = spawn_plan(&plan, &launch, spawned + 1, fields);
    if (complaint) {
        answer(spawner, false, complaint);
        spawn_release(&plan);
        return;
    }
    int running = plan.size;
    for (const struct job *other = jobs; other; other = other->next)
        running += other->plan.size;
    if (plan.universe_size < running)
        plan.universe_size = running;
    struct job *job = job_make(&plan, &launch);
    job->number = ++spawned;
    job->first_label = output_add_job(&plan);
    job->spawner = spawner;
    fleet_start(job->fleet, base);
}

static void on_name_found(void *rank, const char *port)
{
    answer(rank, port, port ? port : "no service of that name is published");
}

static bool on_question(struct rank *rank, const struct strings *fields)
{
    struct job *job = rank->job;
    if (fields->count < 3)
        return false;
    const char *verb = fields->items[0], *subject = fields->items[1], *port = fields->items[2];
    if (!strcmp(verb, LAUNCHER_SPAWN)) {
        spawn(rank, fields);
    } else if (!strcmp(verb, LAUNCHER_FIND_PARENTS)) {
        answer(rank, job->spawner,
               job->spawner && !strcmp(host_of(job->spawner), host_of(rank)) ? "127.0.0.1" : "");
    } else if (!strcmp(verb, LAUNCHER_CALL_PARENTS) && job->spawner) {
        answer(job->spawner, true, subject);
        job->spawner = NULL;
        answer(rank, true, "");
    } else if (!strcmp(verb, LAUNCHER_PUBLISH)) {
        answer(rank, names_publish(base, job, subject, port), "a service of that name is published already");
    } else if (!strcmp(verb, LAUNCHER_UNPUBLISH)) {
        answer(rank, names_unpublish(subject, port), "no service of that name is published with that port");
    } else if (!strcmp(verb, LAUNCHER_LOOK_UP)) {
        names_look_up(base, subject, on_name_found, rank);
    } else {
        return false;
    }
    return true;
}

static void on_failure_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct rank *rank = context;
    if (failed || rank->job->abandoned)
        return;
    if (watch_has_heard_others(rank->job->watch, number_of(rank)))
        answer(rank, true, "");
    else
        process_after(base, INQUIRY_TICK_MS, on_failure_tick, rank);
}

static void take_facts(struct rank *rank, const struct message *message)
{
    const char *text = watch_take(rank->job->watch, number_of(rank), message->data + 1, message->size - 1);
    if (text) {
        answer(rank, true, text);
        return;
    }
    fleet_send(rank->job->fleet, -1, (struct message){.type = MESSAGE_INQUIRE});
    on_failure_tick(-1, 0, rank);
}

/* A job that is being ended gets no answer, but to its facts and findings. */
static bool take_question(struct rank *rank, const struct message *message)
{
    if (message->size && *message->data == *LAUNCHER_FACTS) {
        take_facts(rank, message);
        return true;
    }
    struct strings fields = {0};
    for (const char *at = message->data, *end = at + message->size; memchr(at, 0, (size_t)(end - at));
         at += strlen(at) + 1)
        strings_add(&fields, at);
    const bool is_finding = fields.count == 3 && !strcmp(*fields.items, LAUNCHER_FINDING);
    if (is_finding) {
        take_finding(fields.items[1], fields.items[2]);
        answer(rank, true, "");
    }
    const bool understood = is_finding || failed || rank->job->abandoned || on_question(rank, &fields);
    strings_free(&fields);
    return understood;
}

static bool receive_about_rank(struct rank *rank, const struct message *message)
{
    struct job *job = rank->job;
    switch (message->type) {
    case MESSAGE_OUTPUT:
        if (message->value == TRACE_STREAM)
            on_trace(message);
        else if (message->value == STDOUT_FILENO || message->value == STDERR_FILENO)
            console_write(job->first_label + message->rank, message->value, message->data, message->size);
        else
            return false;
        return true;
    case MESSAGE_JOINED:
        if (rank->inside && job->plan.size > 1)
            job_fail(
                job, EXIT_FAILURE,
                about_rank(rank, " ", "ran a second MPI program, but its first had not called MPI_Finalize"));
        rank->inside = true;
        watch_set_stage(job->watch, message->rank, STAGE_INSIDE);
        if (++rank->joins > job->most_joins)
            job->most_joins = rank->joins;
        check_for_absentee(job);
        return true;
    case MESSAGE_FINISHED:
        rank->inside = false;
        watch_set_stage(job->watch, message->rank, STAGE_FINISHED);
        return true;
    case MESSAGE_SAMPLE:
        watch_take_sample(job->watch, message->rank, text_format("%.*s", (int)message->size, message->data));
        return true;
    case MESSAGE_EXITED:
        on_rank_exit(rank, message->value);
        return true;
    case MESSAGE_FAILED:
        job_fail(job, watch_explains_failure(job->watch) ? EXIT_FINDING : message->value,
                 about_rank(rank, ": ", text_format("%.*s", (int)message->size, message->data)));
        return true;
    case MESSAGE_QUESTION:
        return take_question(rank, message);
    default:
        return false;
    }
}

static bool job_receive(struct job *job, int host, const struct message *message)
{
    int rank = message->rank;
    if (message->type == MESSAGE_FENCE)
        on_fence(job, message);
    else if (message->type == MESSAGE_INPUT)
        console_read_for(host);
    else
        return rank >= 0 && rank < job->plan.size && job->plan.ranks[rank].host == host &&
               receive_about_rank(&job->ranks[rank], message);
    return true;
}

static void suspend(void)
{
    fleet_broadcast((struct message){.type = MESSAGE_SIGNAL, .value = SIGSTOP});
    fleet_flush();
    raise(SIGSTOP);
    fleet_broadcast((struct message){.type = MESSAGE_SIGNAL, .value = SIGCONT});
}

static void on_signal(int signal)
{
    if (signal == SIGCHLD) {
        fleet_reap();
    } else if (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM) {
        fleet_broadcast((struct message){.type = MESSAGE_SIGNAL, .value = signal});
    } else if (signal == SIGTSTP) {
        suspend();
    } else if (signal != SIGPIPE) {
        interrupted = true;
        if (inquiring && signal != SIGQUIT)
            stop_all();
        (signal == SIGQUIT ? inquire_and_fail : fail_all)(
            EXIT_SIGNAL + signal, text_format("ended the job on signal %d (%s)", signal, strsignal(signal)));
    }
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    inquire_and_fail(EXIT_TIMEOUT, text_format("ended the job at its time limit of %d s", timeout));
}

void job_run(const struct plan *plan, const struct launch *launch)
{
    timeout = launch->timeout;
    process_prepare();
    output_start(plan, &launch->output);
    if (launch->trace)
        trace_open(launch->trace);
    if (launch->findings)
        findings_open_json(launch->findings);
    first_job = job_make(plan, launch);
    base = process_loop(on_signal, true);
    console_start(base, fail_all);
    if (timeout)
        event_base_once(base, -1, EV_TIMEOUT, on_timeout, NULL, &(struct timeval){.tv_sec = timeout});
    fleet_start(first_job->fleet, base);
    event_base_dispatch(base);
    die(EXIT_FAILURE, "the event loop failed");
}
