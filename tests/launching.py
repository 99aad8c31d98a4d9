"""Starting two processes as users do, with torchrun."""

import socket
import subprocess
import sys


def torchrun(*arguments):
    """What the processes printed. If they fail, so does the test, with their messages."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address]
    result = subprocess.run([*launch, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout
