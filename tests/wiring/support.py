"""A developer's machine: transcripts with failed commands, a ledger, and the events of a later session."""

import json
import os
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import rumen
from rumen.errors import UsageError
from rumen.wiring.agents import agent_named, sender_of
from rumen.wiring.hook import reply_to
from rumen.wiring.table_reader import HookSettings, NoTableError, table_file


class Trouble(NamedTuple):
    command: str
    error: str
    remedy: str


TIMEOUT = Trouble("timeout 60 make serve", "zsh: command not found: timeout", "brew install coreutils")
PYTHON = Trouble("python -m http.server", "zsh: command not found: python", "mise install")


def failure(trouble=TIMEOUT, folder="/code/shop", session=None, **more):
    return {
        "hook_event_name": "PostToolUseFailure",
        "session_id": session or str(uuid.uuid4()),
        "cwd": str(folder),
        "tool_name": "Bash",
        "tool_input": {"command": trouble.command},
        "error": f"Exit code 127\n{trouble.error}",
        **more,
    }


def start(folder="/code/shop"):
    return {"hook_event_name": "SessionStart", "session_id": "new", "cwd": str(folder), "source": "startup"}


def reply(event, *arguments):
    """The hook's reply, in this process."""
    try:
        settings = HookSettings(list(arguments))
        agent = settings.agent or sender_of(event)
        return reply_to(event, agent_named(agent).read(event), agent, settings)
    except (NoTableError, UsageError):
        return {}


def told(event, *arguments):
    return reply(event, *arguments).get("hookSpecificOutput", {}).get("additionalContext", "")


class Machine:
    def __init__(self, db, folder):
        self.db = db
        self.transcripts = folder / "projects"
        self.source = f"claude-code:{self.transcripts}"
        self._sessions = 0

    @property
    def table(self):
        return Path(table_file(str(self.db.settings().cache_folder())))

    def meet(self, trouble=TIMEOUT, folder="/code/shop", sessions=3, said="Start the server."):
        """The files of sessions in which the command fails, and passes after its remedy if it has one."""
        return [self._session(trouble, str(folder), said) for _ in range(sessions)]

    def run(self, **settings):
        report = rumen.run_once(self.db.settings(sources=(self.source,), **settings), lookback="all")
        assert report.ok, report.errors

    def propose(self, trouble=TIMEOUT, project="shop"):
        """A rule for the failure, as a model would propose it. Returns its id."""

        def rumen(*words, stdin=""):
            return self.db.cli(*words, "--json", env={"RUMEN_SOURCES": self.source}, stdin=stdin).json

        items = rumen("digest", "--project", project)["items"]
        evidence = [item["id"] for item in items if trouble.error.partition(": ")[2] in item["text"]]
        answer = {"rules": [{"line": f"Avoid `{trouble.command.split()[0]}`.", "evidence": evidence}]}
        (rule,) = rumen("rules", "propose", "--project", project, stdin=json.dumps(answer))["proposed"]
        return rule["id"]

    def teach(self, trouble=TIMEOUT, project="shop"):
        rule = self.propose(trouble, project)
        assert self.db.cli("rules", "accept", rule, "--line", f"Run `{trouble.remedy}`.").code == 0
        return rule

    def snag(self):
        return str(
            self.db.value("SELECT id FROM rumen_insights WHERE snag IS NOT NULL AND kind = 'recurring'")
        )

    def _session(self, trouble, folder, said):
        self._sessions += 1
        session, time = str(uuid.uuid4()), datetime.now(UTC) - timedelta(hours=100 - 3 * self._sessions)
        turns = [("user", said)]
        retry = [(trouble.remedy, ""), (trouble.command, "")] if trouble.remedy else []
        for command, output in [(trouble.command, trouble.error), *retry]:
            call = {"type": "tool_use", "id": uuid.uuid4().hex, "name": "Bash", "input": {"command": command}}
            result = {
                "type": "tool_result",
                "tool_use_id": call["id"],
                "content": output,
                "is_error": bool(output),
            }
            turns += [("assistant", [call]), ("user", [result])]
        common = {"sessionId": session, "cwd": folder, "timestamp": time.isoformat()}
        rows = (
            common | {"type": role, "message": {"role": role, "content": content}} for role, content in turns
        )
        path = self.transcripts / folder.replace("/", "-") / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        os.utime(path, (time.timestamp(),) * 2)
        return path
