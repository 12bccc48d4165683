"""A one-node Slurm with accounting and two stand-in GPUs. `make test-slurm` gives it namespaces of its own."""

import os
import secrets
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def run(*command):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.1)
    return found


@pytest.fixture(scope="session")
def slurm():
    """The file that every call of sbatch is written to."""
    assert os.getpid() == 1, "Run these with `make test-slurm`, as root."
    assert shutil.which("slurmctld"), "apt-get install slurm-wlm munge slurmdbd mariadb-server iproute2"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, pytest.MonkeyPatch.context() as patch:
        home, password, daemons = Path(name), secrets.token_hex(8), []
        home.chmod(0o755)

        def start(*command):
            daemons.append(subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

        _configure(home, password)
        # The plugin's inner srun drops SLURM_CONF, and Slurm cannot resolve a host that has only 127.0.0.1.
        for command in (f"mount --bind {home}/etc /etc/slurm", "ip link set lo up", "ip addr add 127.0.0.2/8 dev lo"):
            subprocess.run(command.split(), check=True)
        start(
            "munged",
            "--foreground",
            *(f"--{part}={home}/munge-{part}" for part in ("key-file", "socket", "pid-file", "seed-file")),
        )
        database = ["--no-defaults", "--user=root", f"--datadir={home}/data", "--innodb-log-file-size=16M"]
        subprocess.run(["mariadb-install-db", *database, "--skip-test-db"], capture_output=True, check=True)
        start("mariadbd", *database, f"--socket={home}/data.sock", f"--pid-file={home}/data.pid")
        grant = f"grant all on slurm_acct_db.* to slurm@localhost identified by '{password}'"
        until(lambda: not run("mariadb", "--no-defaults", f"--socket={home}/data.sock", "-e", grant).returncode)
        start("slurmdbd", "-D")
        until(lambda: not run("sacctmgr", "list", "cluster").returncode)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: "idle" in run("sinfo").stdout)
        for entity in (("account", "lab"), ("user", "root", "account=lab")):
            assert not run("sacctmgr", "--immediate", "add", *entity).returncode

        (home / "sbatch").write_text(f'#!/bin/sh\necho "$@" >> {home}/submitted\nexec {shutil.which("sbatch")} "$@"\n')
        (home / "sbatch").chmod(0o755)
        patch.setenv("PATH", f"{home}:{os.environ['PATH']}")
        yield home / "submitted"
        for daemon in daemons:
            daemon.kill()
            daemon.wait()


def _configure(home, password):
    for folder in ("etc", "state", "spool"):
        (home / folder).mkdir()
    for gpu in range(2):
        os.mknod(home / f"gpu{gpu}", stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)  # noqa: PTH116
    host, munge = socket.gethostname().partition(".")[0], home / "munge-socket"
    shared = f"SlurmUser=root AuthInfo=socket={munge} "
    controller = shared + (
        f"ClusterName=test SlurmctldHost={host}(127.0.0.1) StateSaveLocation={home}/state SlurmdSpoolDir={home}/spool "
        f"SlurmctldPidFile={home}/controller.pid SlurmdPidFile={home}/node.pid MailProg=/bin/true MpiDefault=none "
        "ProctrackType=proctrack/linuxproc TaskPlugin=task/none SelectType=select/cons_tres GresTypes=gpu KillWait=5 "
        "SelectTypeParameters=CR_Core_Memory SchedulerParameters=sched_interval=1,batch_sched_delay=0 "
        "SlurmdParameters=config_overrides AccountingStorageType=accounting_storage/slurmdbd "
        f"AccountingStorageHost=127.0.0.1 AccountingStoragePass={munge} AccountingStorageTRES=gres/gpu"
    )
    accounting = shared + (
        f"DbdHost=localhost PidFile={home}/accounting.pid StorageType=accounting_storage/mysql StorageHost=127.0.0.1 "
        f"StorageUser=slurm StoragePass={password}"
    )
    layout = [
        f"NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2",
        "PartitionName=cpus Nodes=ALL State=UP Default=YES",
        "PartitionName=gpus Nodes=ALL State=UP",
    ]
    files = {
        "etc/slurm.conf": [*controller.split(), *layout],
        "etc/slurmdbd.conf": accounting.split(),
        "etc/gres.conf": [f"Name=gpu File={home}/gpu[0-1]"],
        "munge-key-file": [secrets.token_hex(64)],
    }
    for name, lines in files.items():
        (home / name).write_text("\n".join(lines) + "\n")
        (home / name).chmod(0o600)
