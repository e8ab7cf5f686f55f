"""`idrl serve` with its defaults, in a process of its own on loopback, and a light client."""

import http.client
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def call(self, path: str, body: bytes | None = None, kind: str = "") -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
            link.request("GET" if body is None else "POST", path, body, {"Content-Type": kind})
            response = link.getresponse()
            return response.status, response.read()

    def hang_up(self, body: bytes, sent: int) -> None:
        """States the whole body, sends its first `sent` bytes, and leaves."""
        head = f"POST /v1/detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall(head.encode() + body[:sent])
            time.sleep(0.01)

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident now, or with `VmHWM` at the peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def served() -> Iterator[Server]:
    command = [sys.executable, "-m", "idrl", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def show_faults() -> None:
            sys.stderr.writelines(line for line in process.stderr if '"level": "ERROR"' in line)

        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", process.stderr.readline())[1]
            threading.Thread(target=show_faults).start()
            server = Server(int(port), process.pid)
            while server.call("/readyz")[0] != 200:
                time.sleep(0.2)
            yield server
        finally:
            process.terminate()
            process.wait()
