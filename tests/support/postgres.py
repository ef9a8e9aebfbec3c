"""A real Postgres on loopback, for as long as a test needs it."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.tools import conda_environment

USER, PASSWORD = "shop", "dummy-Pg7-password"


class Postgres:
    def __init__(self, programs, port):
        self._programs, self.port = programs, port

    def url(self, database):
        return f"jdbc:postgresql://127.0.0.1:{self.port}/{database}"

    def query(self, sql, database="postgres"):
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-U", USER, "-d", database]
        command = [self._programs / "psql", *where, "-AtX", "-v", "ON_ERROR_STOP=1", "-c", sql]
        env = {**os.environ, "PGPASSWORD": PASSWORD}
        return subprocess.check_output(command, env=env, text=True).split()


@contextmanager
def server():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = debian[-1].parent if debian else conda_environment(["postgresql=17"]) / "bin"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), "nobody" if os.geteuid() == 0 else None  # it refuses root
        if user and not debian:  # the cache is in root's home
            programs = shutil.copytree(programs.parent, folder / "programs", symlinks=True) / "bin"
        if user:
            shutil.chown(folder, user)
        (folder / "password").write_text(PASSWORD)

        def control(program, *arguments):
            command = [programs / program, "-D", folder / "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("initdb", "-U", USER, "-A", "scram-sha-256", "--pwfile=password", "--no-sync")
        control("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield Postgres(programs, port)
        finally:
            control("pg_ctl", "stop", "-m", "immediate")
