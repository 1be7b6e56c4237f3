"""Codex's rollouts, Gemini CLI's chats and OpenCode's database, written as those agents write them."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

from tests.sources.samples import iso, millis, uid, write_lines

FOLDER = "/home/ann/code/shop"

# Codex. A record is its type and its payload.


def item(kind, **fields):
    return "response_item", {"type": kind, **fields}


def event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def said(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return item("message", role=role, content=[{"type": kind, "text": text} for text in texts])


def called(tool, arguments, output):
    call = uid(f"{arguments}{output}")
    return (
        item("function_call", name=tool, call_id=call, arguments=json.dumps(arguments)),
        item("function_call_output", call_id=call, output=output),
    )


def framed(output, state):
    return (
        f"Chunk ID: 1f\nWall time: 0.1 seconds\nProcess {state}\nOriginal token count: 9\nOutput:\n{output}"
    )


def ran(command, output="", code=0):
    return called("exec_command", {"cmd": command}, framed(output, f"exited with code {code}"))


def printed(*texts, state="completed"):
    texts = (f"Script {state}\nWall time 0.1 seconds\nOutput:\n", *texts)
    return [{"type": "input_text", "text": t if isinstance(t, str) else json.dumps(t)} for t in texts]


def script(code, *texts, state="completed"):
    return (
        item("custom_tool_call", name="exec", call_id=uid(code), input=code),
        item("custom_tool_call_output", call_id=uid(code), output=printed(*texts, state=state)),
    )


def command_item(command, output, code, id_="exec-1"):
    fields = {"id": id_, "command": ["/bin/zsh", "-lc", command], "aggregated_output": output}
    return event("item_completed", item={"type": "CommandExecution", "exit_code": code, **fields})


def rollout_rows(session, start, *records, **meta):
    header = ("session_meta", {"id": session, "cwd": FOLDER, "source": "cli"} | meta)
    return [
        {"timestamp": iso(start + timedelta(minutes=max(n - 1, 0))), "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate([header, *records])
    ]


def write_rollout(home, session, start, *records, folder="sessions", **meta):
    path = home / folder / f"{start:%Y/%m/%d}" / f"rollout-{start:%Y-%m-%dT%H-%M-%S}-{session}.jsonl"
    return write_lines(path, rollout_rows(session, start, *records, **meta))


# Gemini CLI


def message(id_, kind, content, time, *calls):
    return {"id": str(id_), "timestamp": iso(time), "type": kind, "content": content, "toolCalls": calls}


def tool(name, arguments, status="success", **response):
    result = [{"functionResponse": {"name": name, "response": response}}]
    return {"id": name, "name": name, "args": arguments, "status": status, "result": result}


def shell(command, output):
    return tool("run_shell_command", {"command": command}, output=output)


def write_chat(home, session, *records, name=None, **header):
    project = home / ".gemini" / "tmp" / "shop"
    rows = [{"sessionId": session, "projectHash": "0" * 64} | header, *records]
    path = write_lines(project / "chats" / (name or f"session-2026-03-04T09-15-{session[:8]}.jsonl"), rows)
    (project / ".project_root").write_text(f"{FOLDER}\n")
    return path


# OpenCode.

OPENCODE = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS project (id PRIMARY KEY, worktree, vcs);
CREATE TABLE IF NOT EXISTS session (
    id PRIMARY KEY, project_id, parent_id, directory, title, revert, permission);
CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS credential (id PRIMARY KEY, value);
"""


class OpenCode:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.parts = folder / "opencode.db", 0
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(
                f"{OPENCODE} DELETE FROM session; DELETE FROM message; DELETE FROM part;"
            )

    def insert(self, table, **row):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            marks = ", ".join("?" * len(row))
            connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))

    def session(self, name, **columns):
        row = {"id": f"ses_{name}", "directory": FOLDER, "title": "New session - 2026", **columns}
        self.insert("session", **row)
        return row["id"]

    def part(self, session, role, time, **part):
        """A message with one part. Returns the message's id."""
        self.parts += 1
        id_, times = f"{self.parts:04}", {"time_created": millis(time), "time_updated": millis(time)}
        self.insert("message", id=f"msg_{id_}", session_id=session, data=json.dumps({"role": role}), **times)
        self.insert(
            "part", id=id_, message_id=f"msg_{id_}", session_id=session, data=json.dumps(part), **times
        )
        return f"msg_{id_}"
