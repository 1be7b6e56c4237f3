"""A shell command line as its steps. The hook imports this."""

import re
from functools import cached_property, lru_cache

MAX_COMMAND_CHARS = 10_000
_MAX_STEPS = 40

# These print files and listings, or nothing. An error in their output is somebody else's.
_VIEWERS = frozenset(
    """[ { } awk basename cat cd cmp column cut date df diff dir done du echo export false fd fi file find for
    grep head jq less ls lsof od pgrep popd printenv printf ps pwd read readlink realpath rg sed set sleep
    sort stat tail tee test tr tree true type uniq unset wc which while whoami xxd yq
    ag bat egrep hexdump more nl strings tac
    """.split()  # noqa: SIM905 - a word list reads better so
)
_VIEWING_PROGRAM = re.compile(r"\w+sum$|(?:get|select|sort|where|foreach|format|out|write|test)-\w+$")
_VIEWING_SUBCOMMANDS = frozenset(
    """blame cat describe diff find grep history list log logs ls ls-files ps read rev-parse search show
    status view
    """.split()  # noqa: SIM905
)
_RUN_THE_REST = frozenset(
    {"command", "do", "else", "env", "if", "nohup", "sudo", "then", "time", "xargs", "!"}
)
_MERELY_RUN = frozenset({"run", "exec", "npx", "bunx", "uvx"})

_NO_PROGRAM = re.compile(r"\w+=|-|{}")
_NO_OPERAND = re.compile(r"-|\w+=|\d+$|\.?$")
_PLAIN = re.compile(r"[A-Za-z][\w:-]*")
_QUOTING = re.compile(r"""['"]|\\(?=[][*?() $&])""")
_HEREDOC = r"(?s)<<-? ?\\?(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n\t*\2\b|\Z)"
_SINGLE = r"'[^']*+'?"
_SUBSTITUTION = rf"""\$\((?>(?:"(?>(?:[^"\\]++|\\.)*)"|{_SINGLE}|\([^()]*+\)|[^()])*)\)?"""
_DOUBLE = rf""""(?>(?:{_SUBSTITUTION}|[^"\\$]++|\$|\\.)*)"?"""
_TOKEN = (
    r"(?P<redirect>[\d&]?>>?(?:&\d| ?[^\s;&|)]+))|(?:#[^\n]*+)?(?P<operator>&&|\|\||[;|&\n])"
    rf"""|(?P<word>(?>(?:{_DOUBLE}|{_SINGLE}|{_SUBSTITUTION}|\\.|(?<=/)\([\w.-]+\)|[^\s;&|>()'"\\$]++|\$)+))"""
)


class Step:
    """One program with its arguments, and the operator that follows it."""

    def __init__(self, words: list[str], operator: str, target: str = "") -> None:
        self.words = words
        self.operator = operator  # empty if the line ends inside a quotation
        self.target = target  # the file that its output is sent to
        named = (word for word in words if word not in _RUN_THE_REST and not _NO_PROGRAM.match(word))
        program = file_name(next(named, "")).lower().removesuffix(".exe")
        self.program = "cd" if program in ("set-location", "pushd") else program
        in_place = program in ("sed", "gsed", "perl") and any(
            word.startswith(("-i", "-pi")) for word in words
        )
        # It writes a file by hand.
        self.edits = in_place or (bool(target) and program in ("cat", "echo", "printf"))
        # GNU's tools begin with a g on macOS.
        is_a_viewer = (
            not program
            or _VIEWERS.intersection((self.program, program.removeprefix("g")))
            or _VIEWING_PROGRAM.match(program)
        )
        self.prints_files = bool(is_a_viewer) and not in_place
        # It changes and checks nothing, as `git log` does. A log of CI has the project's own errors.
        self.is_read_only = self.prints_files or (self._only_asks() and "--log-failed" not in words)

    def _only_asks(self) -> bool:
        if "--help" in self.words or self.words[1:] == ["--version"] or self.words[:2] == ["command", "-v"]:
            return True
        return not _VIEWING_SUBCOMMANDS.isdisjoint(self.job[1:3]) or (
            self.job in (["git", "branch"], ["git", "remote"]) and len(self.core) == 2
        )

    @cached_property
    def bare(self) -> list[str]:
        """Its words without their quotes."""
        return _QUOTING.sub("", "\0".join(word.replace("\0", "") for word in self.words)).split("\0")

    @cached_property
    def core(self) -> list[str]:
        """Its program, subcommands and operands: no options, variables or numbers."""
        return [word for word in self.bare if not (_NO_OPERAND.match(word) or word in _MERELY_RUN)]

    @property
    def operands(self) -> list[str]:
        return self.core[1:]

    @cached_property
    def job(self) -> list[str]:
        """Its program, and the plain words that are no option's value, as in `docker compose up`."""
        plain = [
            word
            for before, word in zip(self.words, self.words[1:], strict=False)
            if (before[0] != "-" or before in ("-m", "--")) and _PLAIN.fullmatch(word)
        ]
        return [self.program, *(word for word in plain if word != self.program and word not in _MERELY_RUN)]


def tool_step(tool: str, argument: str) -> Step:
    """A call of another tool than the shell, as if it were a command."""
    return Step([tool, *([argument[:MAX_COMMAND_CHARS]] if argument not in ("", tool) else [])], "\n")


def steps_of(command: str) -> list[Step]:
    """Split at operators. Comments, redirections and the bodies of here-documents are left out."""
    return list(_steps_of(command[:MAX_COMMAND_CHARS]))


@lru_cache(maxsize=256)  # agents repeat their commands
def _steps_of(command: str) -> list[Step]:
    command = command.replace("\\\n", " ")
    if "<<" in command:
        command = re.sub(_HEREDOC, r"<<\2\3", command)
    steps: list[Step] = []
    words: list[str] = []
    target = ""
    for redirect, operator, word in re.findall(_TOKEN, command + "\n", re.DOTALL):
        if word:
            words.append(word)
        elif redirect:
            target = target if ">&" in redirect or "/dev/" in redirect else redirect.lstrip("0123456789&> ")
        elif words:
            steps.append(Step(words, operator, target))
            words, target = [], ""
            if len(steps) == _MAX_STEPS:
                break
    return [*steps, Step(words, "")] if words else steps


def hides_exit_code(steps: list[Step]) -> bool:
    """Whether a step that does real work can fail while the whole line succeeds, as before `| tail`."""
    first = next((at for at, step in enumerate(steps) if not step.prints_files), len(steps))
    return any(step.operator != "&&" for step in steps[first:-1])


def file_name(path: str) -> str:
    return path.strip("'\"").replace("\\", "/").rstrip("/").rpartition("/")[2]
