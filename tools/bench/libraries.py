"""The MPI libraries under comparison: how each is installed, compiled for, and started."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
ORIEL = "Oriel"
# Directory name: conda-forge package, and the name in reports.
PEERS = {
    "openmpi": ("openmpi", "Open MPI"),
    "mpich": ("mpich", "MPICH"),
    "mvapich": ("mvapich", "MVAPICH"),
    "impi": ("impi_rt", "Intel MPI"),
}


class Failure(Exception):
    """Ends the comparison with a message."""


@dataclass(frozen=True)
class Contender:
    """One library, set up for one path."""

    name: str
    path: str
    launcher: list[str]
    binding: list[str]  # arguments that give each rank a core, when there are enough
    environment: dict[str, str]
    program: Path

    def command(self, ranks: int) -> list[str]:
        fits = ranks <= len(os.sched_getaffinity(0))
        return [*self.launcher, *(self.binding if fits else []), "-n", str(ranks), str(self.program)]


def run(command: list[str], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command, env=os.environ | (environment or {}), capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise Failure(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(peers: Path, chosen: list[str]) -> None:
    """Installs the peers that are missing. Intel's package has no header, so it borrows MPICH's."""
    for peer in sorted({*chosen, *(["mpich"] if "impi" in chosen else [])}):
        if (peers / peer / "bin/mpiexec").exists():
            continue
        if not shutil.which("micromamba"):
            raise Failure(f"{peers / peer} holds no MPI, and micromamba, which would install it, is not in PATH")
        print(f"Installing {PEERS[peer][1]} in {peers / peer}", flush=True)
        run(["micromamba", "create", "-y", "-q", "-p", str(peers / peer), "-c", "conda-forge", PEERS[peer][0]])


def version(peers: Path, peer: str) -> str:
    package, name = PEERS[peer]
    for record in (peers / peer / "conda-meta").glob(f"{package}-[0-9]*.json"):
        return f"{name} {json.loads(record.read_text())['version']}"
    return name


def build(library: str, prefix: Path, peers: Path, program: Path) -> None:
    """Every library gets the same source, compiler and flags."""
    arguments = ["-O2", "-pthread", "-D_GNU_SOURCE", '-DPACKAGE_VERSION=""', f"-I{SOURCES.parent.parent}", "-o", str(program)]
    arguments += [str(source) for source in sorted(SOURCES.glob("*.c")) if source.name != "trips.c"]
    arguments += [f"-Wl,-rpath,{prefix / 'lib'}"]
    include = peers / "mpich/include" if library == "impi" else prefix / "include"
    if (include / "mpif.h").exists() and shutil.which("gfortran"):
        run(["gfortran", "-O2", f"-I{include}", "-c", str(SOURCES / "put.f90"), "-o", f"{program}.o"])
        binding = {"oriel": "mpifort_abi", "openmpi": "mpi_mpifh"}.get(library, "mpifort")
        arguments += ["-DBENCH_FORTRAN", f"{program}.o", f"-L{prefix / 'lib'}", f"-l{binding}"]
    if library == "impi":
        run(["gcc", f"-I{include}", *arguments, str(prefix / "lib/libmpi.so.12")])
    else:
        run([str(prefix / "bin/mpicc"), *arguments], {"OMPI_CC": "gcc", "MPICH_CC": "gcc", "ORIEL_CC": "gcc"})


def contenders(library: str, prefix: Path, program: Path) -> list[Contender]:
    """The ways to run a library: on one node, and with each rank a node of its own, over TCP."""
    name = PEERS[library][1] if library in PEERS else ORIEL
    launcher = [str(prefix / "bin/mpiexec")]
    common = {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}

    def way(path: str, environment: dict[str, str], arguments: str = "", suffix: str = "") -> Contender:
        binding = ["-bind-to", "core"] if library in ("mpich", "mvapich") else []
        return Contender(name + suffix, path, launcher + arguments.split(), binding, common | environment, program)

    if library == "openmpi":
        launcher += ["--allow-run-as-root", "--oversubscribe"]
        ucx = "--mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
        return [way("node", {}), way("tcp", {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}, ucx)]
    if library == "impi":
        common["I_MPI_ROOT"] = str(prefix)
        ofi = {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "FI_PROVIDER_PATH": str(prefix / "lib")}
        ofi["I_MPI_COLL_INTRANODE"] = "pt2pt"  # or its collectives would still use shared memory
        return [way("node", {"I_MPI_FABRICS": "shm"}), way("tcp", ofi)]
    if library in ("mpich", "mvapich"):
        ofi = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi"}
        ways = [way("node", {}), way("tcp", ofi | {"FI_PROVIDER": "tcp"})]
        if library == "mpich":
            ways.append(way("tcp", ofi | {"FI_PROVIDER": "tcp;ofi_rxm"}, suffix=" (rxm)"))
        return ways
    return [way("node", {"ORIEL_NODE_SIZE": "0"}), way("tcp", {"ORIEL_NODE_SIZE": "1", "FI_PROVIDER": "^cxi,efa,verbs"})]
