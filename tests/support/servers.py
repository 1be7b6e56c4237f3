"""Servers that the tests set up on this machine: PgBouncer, a web endpoint, and a proxy that can go quiet."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rumen.embedded.server import SUPERUSER, hand_over, postgres_account

PASSWORD = "p@ss/w0rd-Xy"


def eventually(condition, seconds=90):
    """Wait for something to happen. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def pgbouncer(db, pool_size):
    """Transaction mode, without support for prepared statements, as on Supabase. Yields the port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin:{sys.prefix}/bin")
    assert program, "PgBouncer is missing: `make test` or `apt-get install pgbouncer` brings it."
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout.split()[1]
    # Before 1.21 it has no such setting, and no support.
    unprepared = "max_prepared_statements = 0\n" * (tuple(map(int, version.split(".")[:2])) >= (1, 21))
    port, account = free_port(), postgres_account()
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        (folder / "ini").write_text(
            f"[databases]\nstore = host={db.cluster.socket_folder} dbname={db.name} user={SUPERUSER}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = {folder}/users\n{unprepared}"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        for path in (folder, *folder.iterdir()):
            hand_over(path)
        user = ["-u", account.pw_name] if account else []
        process = subprocess.Popen([program, "-q", *user, str(folder / "ini")])
        try:
            eventually(lambda: _listens(port) or process.poll() is not None)
            assert process.poll() is None, "PgBouncer did not start"
            yield port
        finally:
            process.kill()
            process.wait()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def endpoint():
    """Records each request as (path, JSON body or None), and answers with `.status` and `.reply`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append((self.path, json.loads(body) if body else None))
            self.send_response(server.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(server.reply).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.reply = [], 200, {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def proxy(db, quiet_after):
    """Yields a URL for `db`. Once a client sends the bytes `quiet_after`, nothing more gets through."""
    done, quiet = threading.Event(), threading.Event()

    def relay(listener, stack):
        peers = {}
        while not done.is_set():
            for ready in select.select([listener, *([] if quiet.is_set() else peers)], [], [], 0.02)[0]:
                if ready is listener:
                    client, server = stack.enter_context(listener.accept()[0]), socket.socket(socket.AF_UNIX)
                    stack.enter_context(server).connect(f"{db.cluster.socket_folder}/.s.PGSQL.5432")
                    peers |= {client: server, server: client}
                elif ready in peers and not (data := ready.recv(1 << 16)):
                    peers.pop(other := peers.pop(ready))
                    other.close()
                elif ready in peers and quiet_after in data:
                    quiet.set()
                elif ready in peers:
                    peers[ready].sendall(data)

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        thread = threading.Thread(target=relay, args=(listener, stack), daemon=True)
        thread.start()
        try:
            yield f"postgresql://{SUPERUSER}@127.0.0.1:{listener.getsockname()[1]}/{db.name}"
        finally:
            done.set()
            thread.join()
