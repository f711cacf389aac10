"""Plays `vllm serve`, child process and all, and misbehaves as the files in $STAND_IN say.

`plan` holds one word for each run: `serve`, `fail` (exits while loading) or `load` (never done).
While they exist, `stuck` blocks the engine, `spin` burns CPU and `progress` advances its counters.
Each run adds a line to `runs`, and each request one to `requests`.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

folder = Path(os.environ["STAND_IN"])


def note(name, entry):
    with (folder / name).open("a") as file:
        file.write(json.dumps(entry) + "\n")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        note("requests", self.path)
        tokens = time.monotonic_ns() if (folder / "progress").exists() else 0
        metrics = f'vllm:generation_tokens_total{{engine="0"}} {tokens}\n'
        self.reply('{"version":"0.27.1+cu129"}' if self.path == "/version" else metrics)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        note("requests", self.path)
        while (folder / "stuck").exists():
            time.sleep(0.05)
        self.reply("{}")

    def reply(self, text):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def main():
    runs = folder / "runs"
    number = len(runs.read_text().splitlines()) if runs.exists() else 0
    plan = (folder / "plan").read_text().split()
    step = plan[min(number, len(plan) - 1)]
    engine = subprocess.Popen(["/bin/sh", "-c", "trap '' TERM; exec sleep 600 >/dev/null 2>&1"])
    environment = {k: os.environ.get(k) for k in ("VLLM_API_KEY", "VLLM_NO_USAGE_STATS")}
    note("runs", {"pids": [os.getpid(), engine.pid], "argv": sys.argv, "env": environment})
    print("Loading weights", flush=True)
    if step == "fail":
        print("noise\n" * 500 + "CUDA out of memory", file=sys.stderr)
        sys.exit(3)
    if step == "serve":
        port = int(sys.argv[sys.argv.index("--port") + 1])
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    while True:
        if not (folder / "spin").exists():
            time.sleep(0.05)


main()
