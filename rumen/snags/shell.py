"""A shell command line as its steps. The hook imports this, so it needs nothing but `re`."""

import re

MAX_COMMAND_CHARS = 10_000
_MAX_STEPS = 40

# These print files, history and listings. An error in their output is somebody else's.
_VIEWERS = frozenset(
    """[ ack ag awk basename bat cat cd column cut date df diff dir dirname du echo egrep false fd file
    find grep head hexdump jq less ls lsof more nl od pgrep popd printenv printf ps pwd read
    readlink realpath rg sed sleep sort stat strings tac tail tee test tr tree true type uname uniq wc
    which whoami xxd yq blame describe journalctl list log logs ls-files ls-tree reflog rev-list
    rev-parse search shortlog show status view
    check-ignore cmp comm merge-base where
    """.split()  # noqa: SIM905 - a word list reads better so
)
_VIEWING_SUBCOMMANDS = _VIEWERS - {"test", "type", "sort", "file", "stat"}
_VIEWING_CMDLETS = r"(?:get|select|sort|where|foreach|measure|group|format|out|write|test|convert\w+)-\w+$"
_RUN_THE_REST = frozenset(
    {"command", "do", "else", "env", "exec", "if", "nohup", "sudo", "then", "time", "xargs", "!"}
)
_CONTROL_WORDS = frozenset({"done", "export", "fi", "for", "set", "while", "{", "}"})

_HEREDOC = r"(?s)<<-? ?\\?(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n\t*\2\b|\Z)"
_SINGLE = r"'[^']*+'?"
_SUBSTITUTION = rf"""\$\((?>(?:"(?>(?:[^"\\]|\\.)*)"|{_SINGLE}|\([^()]*+\)|[^()])*)\)?"""
_DOUBLE = rf""""(?>(?:{_SUBSTITUTION}|[^"\\]|\\.)*)"?"""
_TOKEN = (
    r"(?P<redirect>[\d&]?>>?(?:&\d| ?[^\s;&|)]+))|(?P<operator>&&|\|\||[;|&\n])"
    rf"""|(?P<word>(?>(?:{_DOUBLE}|{_SINGLE}|{_SUBSTITUTION}|\\.|[^\s;&|>()'"\\])+))"""
)


class Step:
    """One program with its arguments, and the operator that follows it."""

    __slots__ = ("is_read_only", "operator", "program", "target", "words")

    def __init__(self, words: list[str], operator: str, target: str = "") -> None:
        self.words = words
        self.operator = operator
        self.target = target  # the file that its output is sent to
        named = (word for word in words if word not in _RUN_THE_REST and not re.match(r"\w+=|-|{}", word))
        self.program = file_name(next(named, "")).lower().removesuffix(".exe")
        if self.program in ("set-location", "pushd"):
            self.program = "cd"
        self.is_read_only = self._is_read_only()

    def _is_read_only(self) -> bool:
        """It changes and checks nothing: `cat`, `git log`, `gh run view`, or one of them in a wrapper."""
        if not self.program or self.program in _CONTROL_WORDS or self.program.startswith("#"):
            return True
        if self.program in _VIEWERS or ("-" in self.program and re.match(_VIEWING_CMDLETS, self.program)):
            return not self._in_place
        if "--log-failed" in self.words:  # CI ran the project's own commands
            return False
        subcommands = [word for word in self.words[1:5] if word.replace("-", "").isalpha() and word[0] != "-"]
        asks = (
            "--help" in self.words or self.words[1:] == ["--version"] or self.words[:2] == ["command", "-v"]
        )
        return asks or not _VIEWING_SUBCOMMANDS.isdisjoint(subcommands[:2])

    @property
    def edits(self) -> bool:
        """It writes a file by hand, as `cat > file` and `sed -i` do."""
        return self._in_place or (self.program in ("cat", "echo", "printf") and bool(self.target))

    @property
    def _in_place(self) -> bool:
        return self.program in ("sed", "perl") and any(re.match(r"-p?i", word) for word in self.words)


def steps_of(command: str) -> list[Step]:
    """Split at operators. Redirections and the bodies of here-documents are left out."""
    command = command[:MAX_COMMAND_CHARS].replace("\\\n", " ")
    if "<<" in command:
        command = re.sub(_HEREDOC, r"<<\2\3", command)
    steps: list[Step] = []
    words: list[str] = []
    target = ""
    for token in re.finditer(_TOKEN, command + "\n", re.DOTALL):
        if token["word"]:
            words.append(token["word"])
        elif token["redirect"]:
            target = target if re.search(r"&\d|/dev/", token[0]) else token[0].lstrip("0123456789&> ")
        elif words:
            steps.append(Step(words, token["operator"], target))
            words, target = [], ""
            if len(steps) == _MAX_STEPS:
                break
    return [*steps, Step(words, "\n")] if words else steps


def hides_exit_code(steps: list[Step]) -> bool:
    """Whether a step that does real work can fail while the whole line succeeds, as before `| tail`."""
    first = next((at for at, step in enumerate(steps) if not step.is_read_only), len(steps))
    return any(step.operator != "&&" for step in steps[first:-1])


def file_name(path: str) -> str:
    return path.strip("'\"").replace("\\", "/").rstrip("/").rpartition("/")[2]


def is_path(word: str) -> bool:
    """It has a slash, a wildcard or a file's ending. A scoped package's name is no path."""
    word = word.strip("'\"`")
    if word.startswith(("@", "-")) or "|" in word:
        return False
    return "/" in word or "\\" in word or "*" in word or bool(re.search(r"^\.+$|\w\.[a-z]{1,5}$", word))
