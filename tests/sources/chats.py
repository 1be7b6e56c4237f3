"""Codex's rollouts and Gemini CLI's chats, written as those agents write them."""

import json
from datetime import timedelta

from tests.sources.samples import iso, uid, write_lines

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
