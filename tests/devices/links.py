"""Devices for `--device` to reach: behind a real sshd, a real adbd, or only a pair of pipes."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from tests.e2e.program import ROOT, execute
from zoo.cache import cache

HERE = Path(__file__).parent
DAEMONS = cache() / "daemons"


def script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


def processes_under(folder):
    """The ids and command lines of the live processes that work in a folder."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "cwd").readlink().is_relative_to(folder):
                found[int(entry.name)] = (entry / "cmdline").read_text()
        except OSError:
            continue
    return found


class Link:
    """`env` has the client on its PATH. Close it, so that its daemon ends."""

    def __init__(self, folder):
        self.bin = folder / "bin"
        self.bin.mkdir()
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}"}
        self.holder = None

    def hold(self, confiner, *words, telling):
        """Keeps a confining script running, and gives the values of two of its variables."""
        inner = f'echo "$$ {telling}"; read -r'
        command = [HERE / confiner, DAEMONS, *words, "bash", "-c", inner]
        self.holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.inner, told = self.holder.stdout.readline().split()
        self.enter = f"exec nsenter --target {self.inner} --net"
        return Path(told)

    def close(self):
        if self.holder:
            self.holder.communicate("\n", timeout=30)

    @property
    def store(self):
        return self.home / ".cache/tensortap/device"

    def launch_with(self, variables, *words):
        """The environment in which the far worker has these variables, and runs under `words`."""
        settings = [f"{name}={value}" for name, value in variables.items()]
        line = shlex.join(["exec", "env", *settings, *map(str, words)])
        return self.env | {
            "TENSORTAP_DEVICE_LAUNCHER": str(script(self.bin / "launch", f'{line} "$@"'))
        }


class Pipes(Link):
    """Stands for ssh, with no daemon. Its login prints a banner, as many do."""

    device = "ssh:board"

    def __init__(self, folder):
        super().__init__(folder)
        self.home = folder / "far home's $(folder)"
        self.home.mkdir()
        far = f"env -i HOME={shlex.quote(str(self.home))} PATH={self.bin}:/usr/bin:/bin"
        self.client = script(
            self.bin / "ssh",
            f"""[[ "$1 $2 $3" == "-T -- board" && $# == 4 ]] || exit 255
printf 'Welcome'
cd {self.bin}
exec 4<&0
exec 5< <(exec cat <&4)
exec 3< <(exec {far} sh -c "$4" <&5 4<&- 5<&-)
exec cat <&3 4<&- 5<&-""",
        )

    def relays(self):
        return [pid for pid, words in processes_under(self.bin).items() if words == "cat\0"]

    def cut(self):
        for relay in self.relays():
            os.kill(relay, signal.SIGKILL)


class Ssh(Link):
    device = "ssh:board"

    def __init__(self, folder):
        super().__init__(folder)
        config = self.hold("with_ssh.sh", telling="$SSH_CONFIG")
        self.home = config.parent
        self.client = script(
            self.bin / "ssh", f'{self.enter} {shutil.which("ssh")} -F {config} "$@"'
        )

    def cut(self):
        """Kills the daemon's processes for each connection, which are in its own namespace."""
        own = Path(f"/proc/{self.inner}/ns/net").readlink()
        for pid, words in processes_under("/").items():
            if words.startswith("sshd: root") and Path(f"/proc/{pid}/ns/net").readlink() == own:
                os.kill(pid, signal.SIGKILL)


class Adb(Link):
    serial = "127.0.0.1:25555"
    device = f"adb:{serial}"

    def __init__(self, folder):
        super().__init__(folder)
        no_vsock = ROOT / "build/release/bin/no_vsock"
        adb = self.hold("with_adb.sh", no_vsock, telling="$(command -v adb)")
        self.home = adb.parents[1]
        self.client = script(
            self.bin / "adb", f'export ANDROID_ADB_SERVER_PORT=25037\n{self.enter} {adb} "$@"'
        )

    def cut(self):
        execute(self.client, "disconnect", self.serial)
