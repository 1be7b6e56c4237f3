"""Credentials that no pattern knows, found by their place: what a session added after a refused login."""

import re
from collections.abc import Iterator, Sequence

from rumen.privacy.scrub import REDACTED
from rumen.snags.public_words import PUBLIC_WORDS
from rumen.snags.shell import Step, steps_of

_PATIENCE = 15  # commands after a failure, within which one may bring a credential
_MAX_SECRETS = 200
_SHORTEST, _UNMISTAKABLE = 3, 8  # characters. A shorter secret is replaced only as a whole word

_REFUSED = re.compile(
    r"(?i)\b(?:E?40[137]|unauth[a-z]+|authenticat(?:ion|ed?)|authori[sz](?:ation|ed)|forbidden|publickey)\b"
    r"|\b(?:credentials?|pass(?:word|phrase|code)|wrongpass|noauth|eneedauth|otp)\b"
    r"|\b(?:log|sign)(?:ged|ed)?[ -]?(?:in|on)\b|access\b.{0,30}denied|denied.{0,30}\baccess|accessdenied"
    r"|\b(?:api|access|licen[cs]e|secret)[ _-]?(?:key|token)|\bauth (?:fail|error|required)"
    r"|\b(?:invalid|expired|missing|bad|wrong|incorrect|no|revoked)[ _](?:\w+ )?(?:token|key|secret|session)"
    r"|\b(?:token|key|secret|session) (?:\w+ ){0,2}(?:invalid|expired|missing|required|rejected|revoked)"
    r"|read username|request signature"
    # Access, login and password in other languages.
    r"|zugriff|anmeld|authentifi|passwort|accès|mot de passe|acc?ess?o (?:de)?nega|autentica|contraseña|senha"
    r"|доступ|парол|аутентиф|авториз|认证|認証|驗證|验证失败|密码|密碼|拒绝访问|未授权|パスワード|인증|비밀번호"
)
# A program that deals with logins has these words in its names and paths.
_NAME_IN_CODE = re.compile(r"(?<!\S)\S*\w/\w\S*|undefined: \S+")
# The name before a value: a variable, an option, a header, a cookie.
_LABEL = re.compile(
    r"(?:\$env:)?[\w.-]+=(?=[^=])|[\w-]+: +(?:(?:Bearer|Basic|[Tt]oken) +)?"
    r"|-[A-Za-z](?=\S{4})"
)
# These say which stored credential to use, and hold none.
_SELECTS = re.compile(r"(?i)(?<![a-z])(?:profile|context|region|host|port|scopes?)=?$")
_REFERS = re.compile(r"\$\{?[A-Z_]+\}?$|\$\(|[~.]+/[\w./-]*$|(?!.*//)[\w./-]*\.[a-z]{1,5}$")
_LOGS_IN = re.compile(r"(?i).*(?:auth|log-?in|sign-?in|token|pass|key|secret|unlock).*")
_PLAIN = re.compile(r"[a-z]+(?:[:_-][a-z]+)*")
_CONFIGURES = re.compile(r"config|set|alias|add|log-?in")
_LONG_VALUE = re.compile(r"(?<![\w+-])[\w+-]{10,}=*")
_OPAQUE = re.compile(r"(?=.*[a-z][A-Z].*[a-z][A-Z])(?=.*\d)(?!.*[A-Z][a-z]{4})[\w+=-]{10,}")
# Letters and digits run together, or a UUID. In most commands that is an id, so only a retry's counts.
_UNREADABLE = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z])(?!.*[A-Z][a-z]{4})[^\W_]{10,}=*|[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}"
)


class Credentials:
    """Takes a session's commands in order, and hides what they showed to be credentials."""

    def __init__(self) -> None:
        self._secrets: dict[str, None] = {}
        self._pattern: re.Pattern[str] | None = None
        self._failed: Sequence[Step] = ()
        self._commands_left = 0
        self._refused = False

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def note_failure(self, steps: Sequence[Step], error: str) -> None:
        refused = bool(_REFUSED.search(_NAME_IN_CODE.sub(" ", error)))
        if refused or not (self._refused and self._commands_left):
            self._failed, self._refused, self._commands_left = steps, refused, _PATIENCE

    def note_command(self, command: str) -> None:
        """Whether it passes does not matter: a wrong password is somebody's password too."""
        if not self._commands_left:
            return
        self._commands_left -= 1
        long_values = _LONG_VALUE.findall(command[:2_000])
        if not (self._refused or any(_looks_secret(value, is_retry=True) for value in long_values)):
            return
        steps = steps_of(command)
        if "<<" in command and any(step.edits for step in steps):  # the lines of a file that it writes
            steps = steps_of(command.replace("<<", " "))
        for step in steps:
            before = self._retried_by(step)
            is_retry = bool(before)
            if is_retry or _may_log_in(step):
                names_commits = step.program in ("git", "gh")
                added = _added(step, self._failed, is_retry=is_retry)
                self._learn(added, is_retry=is_retry and not names_commits)
            for failed in before:  # the credential that this one replaces
                self._learn(_added(failed, steps, is_retry=False), is_retry=False)

    def hide(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text) if self._pattern else text

    def _retried_by(self, step: Step) -> list[Step]:
        suspects = [failed for failed in self._failed if not failed.is_read_only] or self._failed[:1]
        return [failed for failed in suspects if (failed.program, _job(failed)) == (step.program, _job(step))]

    def _learn(self, values: Iterator[str], *, is_retry: bool) -> None:
        for value in values:
            # A refusal may be in any language. After another error, a value's shape must give it away.
            is_secret = self._refused or _looks_secret(value, is_retry=is_retry)
            is_new = value not in self._secrets and value not in REDACTED and REDACTED not in value
            if is_secret and is_new and len(value) >= _SHORTEST and len(self._secrets) < _MAX_SECRETS:
                self._secrets[value] = None
                longest_first = sorted(self._secrets, key=len, reverse=True)
                self._pattern = re.compile("|".join(map(_occurrence, longest_first)))


def _looks_secret(value: str, *, is_retry: bool) -> bool:
    return bool(_OPAQUE.fullmatch(value) or (is_retry and _UNREADABLE.fullmatch(value)))


def _occurrence(secret: str) -> str:
    if len(secret) < _UNMISTAKABLE:
        return rf"(?:(?<!\w)|(?<=-\w)){re.escape(secret)}(?!\w)"
    return rf"{re.escape(secret)}|{re.escape(secret[:_UNMISTAKABLE])}\S*(?=…)"  # the text may be cut in it


def _job(step: Step) -> list[str]:
    """Enough to tell `git push` from `git commit`."""
    words = [word for word in step.words if word in PUBLIC_WORDS]
    return words[words.index(step.program) :][:2] if step.program in words else []


def _may_log_in(step: Step) -> bool:
    hands_text_on = step.program in ("echo", "printf") and (step.operator == "|" or step.edits)
    sets_a_variable = step.program in ("", "export", "set") or step.program.startswith("$env:")
    return hands_text_on or sets_a_variable or step.edits or not step.is_read_only


def _added(step: Step, others: Sequence[Step], *, is_retry: bool) -> Iterator[str]:
    """The values in the step that the others lack, without the names of options and variables."""
    known = {word.strip("'\"") for other in others for word in other.words}
    known_parts = {part for word in known for part in _parts(word)}
    words = [word.strip("'\"") for word in step.words]
    after_the_program = False
    for before, word in zip(["", *words], words, strict=False):
        label = _LABEL.match(word)
        value = word[label.end() :].strip("'\"") if label else word
        name = label[0] if label else before
        is_argument, after_the_program = after_the_program, after_the_program or step.program in word.lower()
        if word in known or not (label or is_argument) or _holds_nothing(name, value):
            continue
        # Beside a program, a plain word is a subcommand, unless something says that a value follows.
        is_a_value = label or name.startswith("-") or step.program in ("echo", "printf")
        sets_a_value = any(map(_CONFIGURES.fullmatch, words[1:-2])) and step.program != "git"
        ends_a_login = word == words[-1] and (sets_a_value or (_LOGS_IN.fullmatch(name) and name != "auth"))
        if _PLAIN.fullmatch(value) and not (is_retry or is_a_value or ends_a_login):
            continue
        new_parts = [part for part in _parts(value) if part not in known_parts]
        if "://" in value and len(_parts(value)) - len(new_parts) > 1:  # the same address, with more in it
            yield from new_parts
        else:
            yield value
            yield from (part for part in new_parts if len(part) >= _UNMISTAKABLE and not part.islower())


def _holds_nothing(name: str, value: str) -> bool:
    is_option = re.fullmatch(r"--[a-z-]*|-[A-Za-z]{1,4}|-\d+|\d{1,3}", value)
    return bool(is_option or value in PUBLIC_WORDS or _SELECTS.search(name) or _REFERS.match(value))


def _parts(value: str) -> list[str]:
    return re.findall(r"""[^\s/:@?&=;,'"{}]+""", value)
