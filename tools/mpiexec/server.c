/* The PMIx server that a host's ranks connect to. Its upcalls run on PMIx's thread, and only send messages.
 */
#include "tools/mpiexec/server.h"

#include "tools/mpiexec/binding.h"
#include "tools/mpiexec/gate.h"
#include "tools/mpiexec/inspect.h"
#include "tools/mpiexec/this_host.h"

#include <pmix.h>
#include <pmix_server.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fences span the job, so there is one at a time. Storing `fence_done` publishes the context. */
static _Atomic(pmix_modex_cbfunc_t) fence_done;
static void *fence_context;

/* By rank. Each asks one question at a time, and storing `done` publishes the context. */
static struct question {
    _Atomic(pmix_lookup_cbfunc_t) done;
    void *context;
} * questions;

static pmix_status_t tell(enum message_type type, const pmix_proc_t *proc)
{
    link_send(&this_host.link, (struct message){.type = type, .rank = (int)proc->rank});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_connected(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done, void *context)
{
    (void)object, (void)done, (void)context;
    return tell(MESSAGE_JOINED, proc);
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done, void *context)
{
    (void)object, (void)done, (void)context;
    return tell(MESSAGE_FINISHED, proc);
}

static pmix_status_t on_abort(const pmix_proc_t *proc, void *object, int code, const char cause[],
                              pmix_proc_t procs[], size_t count, pmix_op_cbfunc_t done, void *context)
{
    (void)object, (void)procs, (void)count, (void)done, (void)context;
    this_host_fail((int)proc->rank, launcher_exit_status(code), text_format("%s", cause ? cause : "aborted"));
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_question(int rank, const pmix_info_t *info, size_t count, pmix_lookup_cbfunc_t done,
                                 void *context)
{
    while (count && !(PMIX_CHECK_KEY(info, LAUNCHER_KEY_QUESTION) && info->value.type == PMIX_BYTE_OBJECT))
        info++, count--;
    if (!count || info->value.data.bo.size > WIRE_DATA_MAX || questions[rank].done)
        return PMIX_ERR_BAD_PARAM;
    questions[rank].context = context;
    questions[rank].done = done;
    struct evbuffer *question = evbuffer_new();
    evbuffer_add(question, info->value.data.bo.bytes, info->value.data.bo.size);
    inspect_facts(question);
    link_send(&this_host.link,
              (struct message){MESSAGE_QUESTION, rank, 0, (char *)evbuffer_pullup(question, -1),
                               evbuffer_get_length(question)});
    evbuffer_free(question);
    return PMIX_SUCCESS;
}

static void on_notified(pmix_status_t status, void *context)
{
    (void)status, (void)context;
}

void server_inquire(void)
{
    if (questions)
        PMIx_Notify_event(LAUNCHER_EVENT_INQUIRY, NULL, PMIX_RANGE_LOCAL, NULL, 0, on_notified, NULL);
}

void server_answer(const struct message *message)
{
    if (!questions || message->rank < 0 || message->rank >= this_host.plan.size)
        return;
    struct question *question = &questions[message->rank];
    pmix_lookup_cbfunc_t done = question->done;
    if (!done)
        return;
    void *context = question->context;
    question->done = NULL; /* after that read, since it lets the next question in */
    char *text = text_format("%.*s", (int)message->size, message->data);
    pmix_pdata_t answer = {.key = LAUNCHER_KEY_QUESTION, .value = {PMIX_STRING, .data.string = text}};
    done(PMIX_SUCCESS, &answer, 1, context);
    free(text);
}

static pmix_status_t on_lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t info[],
                               size_t info_count, pmix_lookup_cbfunc_t done, void *context)
{
    static void **waiting;
    static int count;
    if (keys && *keys && !strcmp(*keys, LAUNCHER_KEY_QUESTION))
        return on_question((int)proc->rank, info, info_count, done, context);
    if (!keys || !*keys || strcmp(*keys, LAUNCHER_KEY_ALL_JOINED) != 0)
        return PMIX_ERR_NOT_SUPPORTED;
    waiting = grow(waiting, count, sizeof *waiting);
    waiting[count++] = context;
    if (count == this_host.rank_count)
        while (count)
            done(PMIX_ERR_NOT_FOUND, NULL, 0, waiting[--count]);
    return PMIX_SUCCESS;
}

static pmix_status_t on_fence(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                              size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                              void *context)
{
    (void)info, (void)info_count;
    if (count != 1 || procs[0].rank != PMIX_RANK_WILDCARD || fence_done)
        return PMIX_ERR_NOT_SUPPORTED;
    fence_context = context;
    fence_done = done;
    link_send(&this_host.link, (struct message){.type = MESSAGE_FENCE, .data = data, .size = size});
    return PMIX_SUCCESS;
}

bool server_finish_fence(const char *data, size_t size)
{
    pmix_modex_cbfunc_t done = atomic_exchange(&fence_done, NULL);
    if (!done)
        return false;
    char *copy = memcpy(allocate(size, 1), data, size);
    done(PMIX_SUCCESS, copy, size, fence_context, free, copy);
    return true;
}

static const char *error_of(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED ? NULL : PMIx_Error_string(status);
}

/* PMIx shortens and compresses host names, and can confuse real ones, so it knows hosts by number. */
#define HOST_NAME "host%d"

static void add_maps(void *list)
{
    const struct plan *plan = &this_host.plan;
    struct evbuffer *hosts = evbuffer_new(), *ranks = evbuffer_new();
    for (int host = 0; host < plan->hosts.count; host++) {
        evbuffer_add_printf(hosts, "%s" HOST_NAME, host ? "," : "", host);
        const char *separator = host ? ";" : "";
        for (int rank = 0; rank < plan->size; rank++)
            if (plan->ranks[rank].host == host) {
                evbuffer_add_printf(ranks, "%s%d", separator, rank);
                separator = ",";
            }
    }
    evbuffer_add(hosts, "", 1);
    evbuffer_add(ranks, "", 1);
    char *map;
    if (PMIx_generate_regex((char *)evbuffer_pullup(hosts, -1), &map) == PMIX_SUCCESS)
        PMIx_Info_list_add(list, PMIX_NODE_MAP, map, PMIX_REGEX);
    if (PMIx_generate_ppn((char *)evbuffer_pullup(ranks, -1), &map) == PMIX_SUCCESS)
        PMIx_Info_list_add(list, PMIX_PROC_MAP, map, PMIX_REGEX);
    evbuffer_free(hosts);
    evbuffer_free(ranks);
}

/* With one program, the ranks' default of 0 is right. */
static void add_program_numbers(void *list)
{
    for (int index = 0; this_host.plan.program_count > 1 && index < this_host.rank_count; index++) {
        pmix_rank_t rank = (pmix_rank_t)this_host.ranks[index];
        uint32_t program = (uint32_t)this_host.plan.ranks[rank].program;
        pmix_info_t items[] = {{.key = PMIX_RANK, .value = {PMIX_PROC_RANK, .data.rank = rank}},
                               {.key = PMIX_APPNUM, .value = {PMIX_UINT32, .data.uint32 = program}}};
        pmix_data_array_t array = {PMIX_INFO, LENGTH(items), items};
        PMIx_Info_list_add(list, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
    }
}

static const char *register_job(void)
{
    const struct plan *plan = &this_host.plan;
    void *list = PMIx_Info_list_start();
    PMIx_Info_list_add(list, PMIX_JOB_SIZE, &plan->size, PMIX_UINT32);
    PMIx_Info_list_add(list, PMIX_UNIV_SIZE, &plan->universe_size, PMIX_UINT32);
    pmix_byte_object_t processors = {(char *)&this_host.processors, sizeof this_host.processors};
    PMIx_Info_list_add(list, LAUNCHER_KEY_PROCESSORS, &processors, PMIX_BYTE_OBJECT);
    PMIx_Info_list_add(list, LAUNCHER_KEY_HOST, plan->hosts.items[this_host.host], PMIX_STRING);
    add_maps(list);
    add_program_numbers(list);
    pmix_data_array_t info;
    PMIx_Info_list_convert(list, &info);
    PMIx_Info_list_release(list);
    pmix_nspace_t name;
    PMIX_LOAD_NSPACE(name, plan->name);
    return error_of(
        PMIx_server_register_nspace(name, this_host.rank_count, info.array, info.size, NULL, NULL));
}

const char *server_start(void)
{
    static pmix_server_module_t upcalls = {.client_connected = on_connected,
                                           .client_finalized = on_finalized,
                                           .abort = on_abort,
                                           .lookup = on_lookup,
                                           .fence_nb = on_fence};
    gate_secret = this_host.plan.name;
    questions = allocate((size_t)this_host.plan.size, sizeof *questions);
    setenv("PMIX_MCA_gds", "hash", 1); /* the other stores make files, which a kill would leave behind */
    char *name = text_format(HOST_NAME, this_host.host);
    pmix_info_t info[2] = {{.key = PMIX_HOSTNAME, .value = {PMIX_STRING, .data.string = name}},
                           {.key = PMIX_TOPOLOGY2, .value = {PMIX_TOPO}}};
    /* Given none, PMIx would load a topology with every I/O device. */
    static pmix_topology_t topology = {.source = "hwloc"};
    topology.topology = binding_topology();
    info[1].value.data.topo = &topology;
    const char *error = error_of(PMIx_server_init(&upcalls, info, LENGTH(info)));
    free(name);
    return error ? error : register_job();
}

const char *server_admit(int rank, struct strings *environment)
{
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, this_host.plan.name, (pmix_rank_t)rank);
    char **variables = NULL;
    const char *error = error_of(PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, NULL, NULL));
    if (!error)
        error = error_of(PMIx_server_setup_fork(&proc, &variables));
    for (char **item = variables; item && *item; item++) {
        strings_assign(environment, *item);
        free(*item);
    }
    free(variables);
    return error;
}
