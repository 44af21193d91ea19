/* Other MPIs' options, parameters and variables, and what each is in Oriel. docs/migrating.md has the same
 * table. Of two settings for one thing, the earlier row wins. MVP_* is read as MV2_*. */
#include "tools/mpiexec/spellings.h"

#include "tools/mpiexec/support.h"

#include <stdio.h>
#include <string.h>

#define OFF "0 no n off false f disable disabled"
#define TCP "-genv FI_PROVIDER tcp,net"
#define SHARED "ranks of one host share memory unless ORIEL_NODE_SIZE is 1"
#define BIND "use --bind-to, --map-by or --cpu-set"
#define NETWORK "choose the network with FI_PROVIDER and -iface"

/* clang-format off */
static const struct spelling spellings[] = {
    /* Hosts, and the ranks on each. */
    {"-c", "*", "-n %", NULL},
    {"orte_default_hostfile prte_default_hostfile", "none", "", NULL},
    {"-machinefile -machine -machines HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", "*", "-hostfile %", NULL},
    {"orte_default_hostfile prte_default_hostfile", "*", "--default-hostfile %", NULL},
    {"-hostlist -machinelist", "*", "-hosts %", NULL},
    {"-hosts-group I_MPI_HYDRA_HOSTS_GROUP orte_default_dash_host prte_default_dash_host", "*", "-hosts %", NULL},
    {"-add-host -add-hostfile -max-vm-size -order-nodes", "*", "", "list the hosts that you want in a host file"},
    {"-rf orte_rankfile rmaps_rank_file_path", "*", "--rankfile %", NULL},
    {"*_set_default_slots", "*", "", "give slots= in the host file, or -ppn"},
    {"MPIR_CVAR_NUM_CLIQUES", "*", "", "ORIEL_NODE_SIZE cuts a host into several nodes"},
    {"-rankmap MPICH_RANK_REORDER_METHOD", "*", "", "give a host file with a line for each rank"},
    {"HYDRA_RMK I_MPI_HYDRA_RMK", "*", "-rmk %", NULL},
    {"-ppn -perhost I_MPI_PERHOST", "allcores", "--map-by ppr:1:core", NULL},
    {"-ppn -perhost I_MPI_PERHOST", "all", "--map-by ppr:1:hwthread", NULL},
    {"-npernode -perhost -grr I_MPI_PERHOST rmaps_ppr_n_pernode rmaps_base_n_pernode", "*", "-ppn %", NULL},
    {"-pernode rmaps_ppr_pernode rmaps_base_pernode", NULL, "-ppn 1", NULL},
    {"-npersocket rmaps_ppr_n_persocket", "*", "--map-by ppr:%:socket", NULL},
    {"-ppr rmaps_ppr_pattern", "*", "--map-by ppr:%", NULL},
    {"-map-by -bind-to HYDRA_MAPPING HYDRA_BINDING", "gpu* pci:* ib* en* eth* hfi* hsn* dist* l[45]*", "",
     "name a level that holds the device, or list the processors with --bind-to user:"},
    {"-mapby rmaps_base_mapping_policy rmaps_default_mapping_policy HYDRA_MAPPING", "*", "--map-by %", NULL},
    {"-bynode -rr -loadbalance rmaps_base_bynode", NULL, "--map-by node", NULL},
    {"-byslot rmaps_base_byslot", NULL, "--map-by slot", NULL},
    {"-bycore rmaps_base_bycore", NULL, "--map-by core", NULL},
    {"-bysocket", NULL, "--map-by socket", NULL},
    {"rmaps", "seq", "--map-by seq", NULL},
    {"rmaps", "rank_file ppr round_robin", "", NULL},
    {"-rankby rmaps_base_ranking_policy rmaps_default_ranking_policy", "*", "--rank-by %", NULL},
    {"-nolocal -skip-launch-node rmaps_base_no_schedule_local", NULL, "--map-by :nolocal", NULL},
    {"-oversubscribe rmaps_base_oversubscribe", NULL, "--map-by :oversubscribe", NULL},
    {"-nooversubscribe rmaps_base_no_oversubscribe", NULL, "--map-by :nooversubscribe", NULL},
    {"-usize", "system infinite", "", NULL},
    {"MPIEXEC_UNIVERSE_SIZE", "*", "-usize %", NULL},
    {"-soft -arch -file", "*", "", "give -n and -host for each program"},
    /* Binding. */
    {"I_MPI_PIN MV2_ENABLE_AFFINITY", OFF, "--bind-to none", NULL},
    {"-bind-to -binding HYDRA_BINDING", "rr", "--map-by core --bind-to hwthread", NULL},
    {"-binding", "user:* none hwthread* core* socket* numa*", "--bind-to %", NULL},
    {"-bindto hwloc_base_binding_policy hwloc_default_binding_policy HYDRA_BINDING", "*", "--bind-to %", NULL},
    {"-bind-to-core hwloc_base_bind_to_core mpi_paffinity_alone", NULL, "--bind-to core", NULL},
    {"-bind-to-socket hwloc_base_bind_to_socket", NULL, "--bind-to socket", NULL},
    {"-bind-to-none", NULL, "--bind-to none", NULL},
    {"-cpus-per-proc -cpus-per-rank rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "*", "--map-by :PE=%", NULL},
    {"-use-hwthread-cpus hwloc_base_use_hwthreads_as_cpus hwloc_use_hwthreads_as_cpus", NULL, "--map-by :hwtcpus",
     NULL},
    {"-cpu-list -slot-list hwloc_base_cpu_set hwloc_base_cpu_list hwloc_default_cpu_list", "*", "--cpu-set %", NULL},
    {"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "*", "--cpu-set ^p%", NULL},
    {"I_MPI_PIN_DOMAIN", "auto auto:compact auto:platform", "--bind-to default", NULL},
    {"I_MPI_PIN_DOMAIN", "node", "--bind-to none", NULL},
    {"I_MPI_PIN_DOMAIN", "cache1", "--bind-to l1cache", NULL},
    {"I_MPI_PIN_DOMAIN", "cache2", "--bind-to l2cache", NULL},
    {"I_MPI_PIN_DOMAIN", "cache3 cache", "--bind-to l3cache", NULL},
    {"I_MPI_PIN_DOMAIN", "\\[*]", "--bind-to mask:%", NULL},
    {"I_MPI_PIN_DOMAIN", "*:scatter", "", BIND},
    {"-cpu-bind I_MPI_PIN_DOMAIN", "omp* [0-9]*", "--bind-to hwthread:%", NULL},
    {"-cpu-bind I_MPI_PIN_DOMAIN", "*", "--bind-to %", NULL},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "[0-9]*", "--bind-to each:%", NULL},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "all all:map=bunch", "--bind-to hwthread", NULL},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "allcores ?(allcores:)map=bunch", "--bind-to core", NULL},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "?(all*:)map=scatter ?(all*:)map=spread",
     "--map-by socket --bind-to core", NULL},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "allsocks", "--bind-to socket", NULL},
    {"I_MPI_PIN_ORDER", "scatter spread", "--map-by socket:share", NULL},
    {"I_MPI_PIN_ORDER", "bunch compact range", "", NULL},
    {"MV2_CPU_MAPPING", "*", "--bind-to list:%", NULL},
    {"MV2_THREADS_PER_PROCESS", "*", "--bind-to core:%", NULL},
    {"MV2_CPU_BINDING_LEVEL", "*", "--bind-to %", NULL},
    {"MV2_CPU_BINDING_POLICY MV2_HYBRID_BINDING_POLICY", "bunch linear", "--map-by core", NULL},
    {"MV2_CPU_BINDING_POLICY MV2_HYBRID_BINDING_POLICY", "scatter", "--map-by socket --bind-to core", NULL},
    {"MV2_CPU_BINDING_POLICY MV2_HYBRID_BINDING_POLICY", "hybrid spread", "", NULL},
    {"HYDRA_MEMBIND", "*", "-membind %", NULL},
    {"I_MPI_PIN_RESPECT_* I_MPI_PIN_MODE I_MPI_PIN_CELL rmaps_base_inherit", "*", "", NULL},
    {"-binding I_MPI_PIN_* MV2_*_BINDING_POLICY", "*", "", BIND},
    {"I_MPI_BIND_* I_MPI_HBW_POLICY hwloc_*_mem_alloc_policy", "*", "", "use -membind, or numactl"},
    {"-gpus-per-proc -g -gpu-subdevs-per-proc", "*", "",
     "set CUDA_VISIBLE_DEVICES from ORIEL_LOCAL_RANK in a wrapper script"},
    /* The network. */
    {"UCX_NET_DEVICES", "all", "", NULL},
    {"MV2_IBA_HCA", "*:*", "", "give -iface the adapters, with commas between them"},
    {"btl_openib_if_include MV2_IBA_HCA UCX_NET_DEVICES", "*", "-iface %", NULL},
    {"btl_tcp_if_include HYDRA_IFACE I_MPI_HYDRA_IFACE MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "*", "-iface %", NULL},
    {"I_MPI_TCP_NETMASK", "*", "-iface %", NULL},
    {"btl_tcp_if_exclude btl_openib_if_exclude", "*", "-iface ^%", NULL},
    {"btl", "^*tcp*", "", NETWORK},
    {"btl UCX_TLS", "^* all ?(*,)@(rc|ud|dc|ib|openib|uct|ofi)*", "", NULL},
    {"btl UCX_TLS", "*tcp*@(sm|shm|vader)* *@(sm|shm|vader)*tcp*", TCP, NULL},
    {"btl UCX_TLS", "*tcp*", TCP, SHARED},
    {"btl UCX_TLS I_MPI_FABRICS", "*sm* *vader* shm shm:ofi shm:ofa shm:dapl", "", NULL},
    {"I_MPI_FABRICS", "shm:tcp", TCP, NULL},
    {"I_MPI_FABRICS", "tcp tcp:tcp", TCP, SHARED},
    {"I_MPI_FABRICS", "ofi ofi:ofi", "", SHARED},
    {"I_MPI_SHM MV2_USE_SHARED_MEM", OFF, "", SHARED},
    {"MPIR_CVAR_NOLOCAL MPIR_CVAR_NO_LOCAL MPICH_NOLOCAL MPICH_NO_LOCAL", NULL, "-genv ORIEL_NODE_SIZE 1", NULL},
    {"*_ofi_provider_include I_MPI_OFI_PROVIDER MPIR_CVAR_OFI_USE_PROVIDER", "tcp* sockets", TCP, NULL},
    {"*_ofi_provider_include I_MPI_OFI_PROVIDER MPIR_CVAR_OFI_USE_PROVIDER", "verbs* efa cxi",
     "-genv FI_PROVIDER %", NULL},
    {"mtl", "^* ofi", "", NULL},
    {"btl mtl *_ofi_provider_* I_MPI_FABRICS I_MPI_OFI_PROVIDER MPIR_CVAR_OFI_USE_PROVIDER", "*", "", NETWORK},
    {"I_MPI_DEVICE I_MPI_FABRICS_LIST MPICH_OFI_NIC_* *_INTERFACE_HOSTNAME", "*", "", NETWORK},
    {"btl_tcp_port_* MPIEXEC_PORT*RANGE MPICH_PORT_RANGE MPIR_CVAR_CH3_PORT_RANGE I_MPI_PORT_RANGE", "*", "",
     "set FI_TCP_PORT_LOW_RANGE and FI_TCP_PORT_HIGH_RANGE"},
    /* Reaching other hosts. */
    {"-bootstrap HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", "*", "-launcher %", NULL},
    {"plm", "rsh ssh ^slurm", "-launcher ssh", NULL},
    {"plm", "slurm lsf", "-launcher %", NULL},
    {"plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn oob_tcp_if_* prte_if_* -localhost", "*", "", NULL},
    {"plm_rsh_disable_qrsh plm_ssh_disable_qrsh", NULL, "-launcher ssh", NULL},
    {"-launcher-exec HYDRA_LAUNCHER_EXEC plm_rsh_agent plm_ssh_agent orte_rsh_agent", "*", "--ssh %", NULL},
    {"-bootstrap-exec HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", "*", "--ssh %", NULL},
    {"HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "--external-launcher*", "", NULL},
    {"HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "*", "--ssh-args %", NULL},
    {"-bootstrap-exec-args plm_rsh_args plm_ssh_args", "*", "--ssh-args %", NULL},
    {"-enable-x", NULL, "", "give --ssh 'ssh -X'"},
    {"-prefix -pmix-prefix -launch-agent orte_launch_agent prte_launch_agent", "*", "",
     "Oriel runs from the same path on every host"},
    {"-s", "all [0-9]*[-,]*", "", "one rank reads standard input; let the others open a file"},
    {"-s", "none [0-9]*", "--stdin %", NULL},
    {"-s -preload-binary -hybrid-hosts", NULL, "", "put the program at the same path on every host"},
    {"-preload-files", "*", "", "copy the files to every host first"},
    /* What ranks see. */
    {"-set-env", "*", "-x %", NULL},
    {"mca_base_env_list_delimiter", "*", "--exports-separator %", NULL},
    {"mca_base_env_list", "*", "--exports %", NULL},
    {"HYDRA_ENV I_MPI_HYDRA_ENV", "none", "-genvnone", NULL},
    {"-genvuser", NULL, "-genvall", NULL},
    {"-envall", NULL, "-envlist *", NULL},
    {"-genvexcl -envexcl", "*", "--unset-env %", NULL},
    {"-wd", "*", "-wdir %", NULL},
    {"-gpath", "*", "--prepend-env PATH %", NULL},
    {"-set-cwd-to-session-dir", NULL, "", "give -wdir"},
    {"-tune -am -amca mca_base_param_files mca_base_envar_file_prefix HYDRA_CONFIG_FILE", "*", "",
     "put the file's options on the command line"},
    {"-stdin", "all", "", "one rank reads standard input; let the others open a file"},
    {"-initial-errhandler -mpi-initial-errhandler", "mpi_errors_are_fatal abort", "", NULL},
    {"-initial-errhandler -mpi-initial-errhandler", "*", "", "call MPI_Comm_set_errhandler after MPI_Init"},
    {"-forward-signals ess_base_forward_signals", "*", "", "USR1, USR2, ALRM, TSTP and CONT reach the ranks"},
    {"I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT MPIEXEC_TIMEOUT", "*", "--timeout %", NULL},
    {"-disable-auto-cleanup -enable-recovery -continuous", NULL, "", "a rank that fails ends the job"},
    {"-with-ft -max-restarts", "*", "", "a rank that fails ends the job"},
    /* Output. */
    {"-prepend-rank orte_tag_output", NULL, "--tag-output", NULL},
    {"-timestamp-output -prepend-timestamp orte_timestamp_output", NULL, "--output timestamp", NULL},
    {"-merge-stderr-to-stdout iof_base_redirect_app_stderr_to_stdout", NULL, "--output merge", NULL},
    {"-output-filename orte_output_filename", "*", "--output file=%", NULL},
    {"-outfile", "*", "-outfile-pattern %", NULL},
    {"-errfile", "*", "-errfile-pattern %", NULL},
    {"-output-from", "*", "", "-outfile-pattern gives each rank a file"},
    {"-exec-agent", "*", "", "put the command in front of the program"},
    {"-ilp64", NULL, "", "compile with integers of 4 bytes"},
    {"-output-directory", "*", "--output dir=%", NULL},
    {"-xml", NULL, "--output xml", NULL},
    {"-xterm -gtool -gtoolfile -gdb-args", "*", "", "put the tool in front of the program for those ranks, between colons"},
    {"-gdb -get-stack-traces -stop-on-exec -stop-in-init -stop-in-app", NULL, "", "put gdb in front of the program"},
    {"-aps -mps -check_mpi", NULL, "", "see --trace=FILE and --check"},
    {"-report-pid", "*", "", "take the shell's $!"},
    {"-nameserver -ompi-server -dvm -report-uri -singleton -pset", "*", "", "a job has no server but its own mpiexec"},
    {"-display-map -display-devel-map -display-diffable-map -print-rank-map -prot", NULL, "--report-bindings", NULL},
    {"hwloc_base_report_bindings rmaps_base_display_map HYDRA_TOPO_DEBUG MV2_SHOW_CPU_BINDING", NULL,
     "--report-bindings", NULL},
    {"I_MPI_DEBUG", "[4-9]* [1-9][0-9]*", "--report-bindings", NULL},
    {"-display-allocation -display-devel-allocation orte_display_alloc", NULL, "--display allocation", NULL},
    {"-display-topo", NULL, "--display topo", NULL},
    {"-v -verbose -d -debug HYDRA_DEBUG I_MPI_HYDRA_DEBUG", NULL, "--display allocation,bind", NULL},
    {"-do-not-launch", NULL, "--dry-run", NULL},
    {"-runtime-options -rtos", "donotlaunch", "--dry-run", NULL},
    {"-runtime-options -rtos", "*", "", "see --timeout, --dry-run and --output"},
    {"-info", NULL, "--version", NULL},
    /* What always holds, or only tunes the other launcher. */
    {"-allow-run-as-root -noprefix -disable-x -hetero-nodes -silent-abort -pmi-port", NULL, "", NULL},
    {"-disable-hostname-propagation -enable-hostname-propagation -show-progress -profile", NULL, "", NULL},
    {"-debug-daemons -debug-daemons-file -leave-session-attached -report-state-on-timeout", NULL, "", NULL},
    {"-demux -topolib -tmpdir -stream-buffering -memory-alloc-kinds -personality -spawn-timeout", "*", "", NULL},
    {"-novm -no-ready-msg -no-app-prefix -set-sid -system-server -ordered-output", NULL, "", NULL},
    {"-enable-auto-cleanup -do-not-resolve -debug-devel -report-child-jobs-separately", NULL, "", NULL},
    {"-app-pmix-prefix -gpu-support -keepalive", "*", "", NULL},
    {"rmaps_* hwloc_base_*", NULL, "", BIND},
};
/* clang-format on */

const struct spelling *spellings_find(const char *name, const char *value)
{
    for (const struct spelling *row = spellings; row < spellings + LENGTH(spellings); row++) {
        /* A pattern never stands for an option, whose letter case counts. */
        if (*name == '-' ? !text_among(name, strlen(name), row->names) : !text_matches(name, row->names))
            continue;
        if (row->values ? !value || text_matches(value, row->values)
                        : *name == '-' || !text_matches(value, OFF))
            return row;
    }
    return NULL;
}

static void print_list(const char *list)
{
    for (const char *c = list; *c; c++)
        printf(*c == ' ' ? "` `" : *c == '|' ? "%s\\|" : "%s%c", c == list ? "`" : "", *c);
    fputs(*list ? "` | " : "| ", stdout);
}

void spellings_print(void)
{
    puts("| Option, parameter or variable | With the value | In Oriel |\n|---|---|---|");
    for (const struct spelling *row = spellings; row < spellings + LENGTH(spellings); row++) {
        fputs("| ", stdout);
        print_list(row->names);
        print_list(row->values ? row->values : "");
        if (*row->own)
            printf("`%s` ", row->own);
        if (row->remedy)
            printf("%s: %s ", *row->own ? "In part" : "Ignored", row->remedy);
        puts(*row->own || row->remedy ? "|" : "Not needed |");
    }
}
