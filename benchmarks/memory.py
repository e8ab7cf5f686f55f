"""The server's peak memory while several clients post large photos to it. Linux only.

python benchmarks/memory.py large/
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from idrl.io.folders import find_photos

CLIENTS = 8
PROFILES = ["default"] * 6 + ["fast", "thorough"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    photos = [path.read_bytes() for path in find_photos(parser.parse_args().photos)]
    command = [sys.executable, "-m", "idrl", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stderr.readline())[0]

            def post(profile: str, photo: bytes) -> None:
                url = f"{address}/v1/detect?profile={profile}"
                httpx2.post(url, content=photo, timeout=600, trust_env=False).raise_for_status()

            with ThreadPoolExecutor(CLIENTS) as clients:
                posts = [clients.submit(post, each, photo) for each in PROFILES for photo in photos]
            for each in posts:
                each.result()
            peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        finally:
            server.terminate()
    print(f"{len(posts)} requests from {CLIENTS} clients: peak {int(peak) * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
