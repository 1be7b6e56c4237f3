"""Claude Code transcripts, written row by row as the program writes them."""

import itertools
import subprocess
from contextlib import contextmanager
from datetime import timedelta

from rumen.checkouts import flattened
from rumen.settings import Settings
from rumen.sources.opening import open_library
from tests.sources.samples import ago, iso, uid, write_lines

_numbers = itertools.count()


class Chat:
    def __init__(self, folder="/home/ann/code/shop", days=2, **every_row):
        self.id, self.folder, self.rows, self.last = uid(next(_numbers)), str(folder), [], None
        self.time, self.every_row = ago(days), every_row

    def row(self, kind, **fields):
        self.time += timedelta(seconds=30)
        row = {"type": kind, "sessionId": self.id, "uuid": uid(next(_numbers)), "parentUuid": self.last}
        row |= {"cwd": self.folder, "timestamp": iso(self.time)} | self.every_row | fields
        self.rows.append(row)
        self.last = row["uuid"]
        return self

    def user(self, content, **fields):
        return self.row("user", message={"content": content}, **fields)

    def agent(self, content):
        return self.row("assistant", message={"content": content})

    def tool(self, name, given, output, failed=False):
        call = uid(next(_numbers))
        self.agent([{"type": "tool_use", "id": call, "name": name, "input": given}])
        return self.user(
            [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}]
        )

    def ran(self, command, output="ok"):
        return self.tool("Bash", {"command": command}, output)

    def failed(self, command="timeout 5 make", output="bash: timeout: command not found"):
        return self.tool("Bash", {"command": command}, f"Exit code 1\n{output}", failed=True)

    def fork(self, days, change=lambda fork: {}):
        fork = Chat(self.folder, days)
        fork.rows, fork.last = [row | change(fork) for row in self.rows], self.last
        return fork

    def path(self, root):
        return root / flattened(self.folder) / f"{self.id}.jsonl"

    def write(self, root):
        return write_lines(self.path(root), self.rows)


@contextmanager
def library_of(root, *chats, db=None, **settings):
    for chat in chats:
        chat.write(root)
    settings = {"sources": [f"claude-code:{root}"], **settings}
    with open_library(db.settings(**settings) if db else Settings(**settings), prune_cache=True) as library:
        yield library


def texts_in(library):
    """The lines of each session's text, by its key."""
    sessions = library.read_sessions(library.list_sessions(None))
    return {one.ref.key: [line for line in one.text.split("\n") if line.startswith("[")] for one in sessions}


def git(folder, *words):
    identity = ("-c", "user.name=Ann", "-c", "user.email=ann@example.org")
    subprocess.run(["git", "-C", str(folder), *identity, *map(str, words)], check=True, capture_output=True)


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
