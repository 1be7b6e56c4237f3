"""The same history, written as each kind of store would hold it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from rumen.settings import Settings
from rumen.sources.files.file_store import FileStore
from rumen.sources.kinds import read_source
from tests.sources import chats, samples
from tests.sources.samples import iso, millis, uid


@dataclass(frozen=True)
class Work:
    """A session in `shop` whose memories hold `word`. One that is not `live` was withdrawn or hidden."""

    word: str
    end: datetime
    live: bool = True

    @property
    def text(self):
        return f"Fixed the deadlock in {self.word} by locking rows in id order."

    @property
    def start(self):
        return self.end - timedelta(minutes=1)


def opened(spec, **settings):
    return closing(FileStore(read_source(str(spec), Settings(**settings))))


def texts(spec, **settings):
    """The memories' contents, and what was reported."""
    with opened(spec, **settings) as store:
        return [memory.content for memory in store.memories(1_000)], [str(p) for p in store.skips]


def sessions(spec):
    with opened(spec) as store:
        refs = sorted(store.list_sessions(None), key=lambda ref: ref.end)
        return store.read_sessions([ref.id for ref in refs])


def execute(path, statement, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement, parameters)


def append(path, text):
    with path.open("ab") as stream:
        stream.write(text if isinstance(text, bytes) else text.encode())


def claude_code(folder, history):
    for work in history:
        rows = samples.claude_rows(
            uid(work.word), "shop", work.start, ("user", work.text), ("assistant", "Ok")
        )
        rows = [row | {"isSidechain": not work.live} for row in rows]
        samples.write_lines(folder / "projects" / "-shop" / f"{uid(work.word)}.jsonl", rows)
    return f"claude-code:{folder}"


def codex(folder, history):
    for work in history:
        said = (chats.said("user", work.text), chats.said("assistant", "Ok"))
        parent = None if work.live else uid("its parent")
        chats.write_rollout(folder, uid(work.word), work.start, *said, parent_thread_id=parent)
    return f"codex:{folder}"


def gemini_cli(folder, history):
    for work in history:
        said = (chats.message(1, "user", work.text, work.start), chats.message(2, "gemini", "Ok", work.end))
        chats.write_chat(folder, uid(work.word), *said, *([] if work.live else [{"$rewindTo": "1"}]))
    return f"gemini-cli:{folder}"


def opencode(folder, history):
    database = chats.OpenCode(folder)
    for work in history:
        session = database.session(work.word, parent_id=None if work.live else "its parent")
        database.part(session, "user", work.start, type="text", text=work.text)
        database.part(session, "assistant", work.end, type="text", text="Ok")
    return f"opencode:{folder}"


def aicx_catalog(folder, history):
    claude_code(folder / "transcripts", history)
    files = sorted((folder / "transcripts").rglob("*.jsonl"))
    samples.write_catalog(folder, *(("claude", file) for file in files))
    return f"aicx:{folder}"


def aicx(folder, history):
    for work in history:
        truth = {"role": "live" if work.live else "example"}
        times = {"completed_at": iso(work.end), "truth_status": truth}
        samples.write_card(folder, uid(work.word), "shop", work.start, ("user", work.text), **times)
    return f"aicx:{folder}"


def astramem_atoms(folder, history):
    atoms = [
        samples.atom(
            w.word, w.text, w.end, session=uid(f"s{w.word}"), valid_to=None if w.live else iso(w.end)
        )
        for w in history
    ]
    return f"astramem:{samples.write_lines(folder / 'atoms.jsonl', atoms)}"


def astramem_database(folder, history):
    memories = [
        samples.astramem_row(w.word, w.text, w.end, session_id=uid(f"s{w.word}"), archived=not w.live)
        for w in history
    ]
    rows = [{"id": uid(f"s{w.word}"), "repo": "acme/shop", "started_at": millis(w.start)} for w in history]
    samples.write_tables(folder / "memory.sqlite", samples.ASTRAMEM, memories=memories, sessions=rows)
    return f"astramem:{folder}"


def memcommit(folder, history, name="log.jsonl"):
    log = samples.Log()
    for work in history:
        trace = log.trace(work.word, work.start, ("user", work.text))
        if not work.live:
            log.apply("retract", trace)
    (folder / "shop" / ".git").mkdir(parents=True)
    return f"memcommit:{log.write(folder / 'shop' / name)}"


def memcommit_database(folder, history):
    return memcommit(folder, history, "log.db")


def sirius(folder, history):
    iterations = [
        ("SHOP-1", [w.word], w.end if w.live else None, "gate_failed" if w.live else None) for w in history
    ]
    samples.write_sirius(folder / "shop", *iterations)
    return f"sirius:{folder / 'shop'}"


def jsonl(folder, history):
    rows = [
        {"kind": "session", "id": w.word, "text": w.text, "project": "shop", "created_at": iso(w.end)}
        | {"private": not w.live}
        for w in history
    ]
    return f"jsonl:{samples.write_lines(folder / 'rows.jsonl', rows)}"


WRITERS = (claude_code, codex, gemini_cli, opencode, aicx, aicx_catalog, astramem_atoms, astramem_database)
WRITERS += (memcommit, memcommit_database, sirius, jsonl)


def damage(folder: Path):
    """Add one record that cannot be read, and return the name of the file that holds it."""
    if cards := sorted(folder.rglob("*.md")):
        broken = cards[0].with_name("broken.meta.json")
        broken.write_text("{not json")
        cards[0].with_name("broken.md").write_text("text")
        return broken.name
    if logs := sorted(folder.rglob("*.jsonl")):
        logs[0].write_bytes(b"{not json\n" + logs[0].read_bytes())
        return logs[0].name
    (database,) = (path for path in folder.rglob("*") if path.suffix in (".db", ".sqlite"))
    statement = {
        "memory.sqlite": "INSERT INTO memories (id, type, text, created_at) VALUES ('x', 'fact', 'y', ?)",
        "opencode.db": "INSERT INTO part SELECT 'z', message_id, session_id, 0, 0, ? FROM part LIMIT 1",
        "log.db": "INSERT INTO records (record) VALUES (?)",
        "sirius.db": "INSERT INTO iterations (started_at) VALUES (?)",
    }
    execute(database, statement[database.name], json.dumps("soon"))
    return database.name
