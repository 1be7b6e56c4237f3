"""Secrets that no pattern knows, found by their place, and hidden throughout their session.

They are what the session added to retry a refused login, and what the user told in confidence.
"""

import re
from collections.abc import Iterator, Sequence

from rumen.privacy.secret_answers import UNMISTAKABLE, KnownSecrets
from rumen.snags.shell import Step, steps_of

_COMMANDS_TO_RETRY = 15
_SHORTEST = 3  # characters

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
# A program that deals with logins has those words in its names and paths.
_NAME_IN_CODE = re.compile(r"(?<!\S)\S*\w/\w\S*|undefined: \S+")
# The name before a value: a variable, an option, a header or a cookie.
_LABEL = re.compile(
    r"(?:\$env:)?[\w.-]+=(?=[^=])|[\w-]+: +(?:(?:Bearer|Basic|[Tt]oken) +)?|-[A-Za-z](?=\S{4})"
)
_NAMES_A_SECRET = re.compile(r"(?i)^-[paw]$|auth(?!$)|_auth|log-?in|sign-?in|token|pass|key|secret|unlock")
_NAMES_A_DEVICE = re.compile(r"(?i)(?:device|udid|serial|simulator|destination)(?:[_-]?id)?=?$|^adb -s$")
_LOGS_IN = re.compile(r"(?i)auth|log-?in|sign-?in|unlock|config(?:ure)?")
# Options, counts, variables, paths and phrases are no credentials.
_NO_VALUE = re.compile(
    r"-.*|\d{1,3}|\$\{?[A-Z_]+\}?|.*\$\(.*|[~./]+[\w./-]*|(?!.*//)[\w./-]*\.[a-z]{1,5}|.*\s.*"
)
# A word, a name or a device's id is a credential only where the name before it says so.
_ORDINARY = re.compile(
    r"[A-Za-z][a-z]*(?:[:_./-]?[A-Za-z][a-z]+)*|[A-Z_]+|[\da-fA-F]{8}(?:-[\da-fA-F]{4,16})+"
)
_RANDOM = re.compile(r"(?=.*[a-z][A-Z].*[a-z][A-Z])(?=.*\d)(?!.*[A-Z][a-z]{4})[\w+=-]{10,}")


class Credentials(KnownSecrets):
    """Takes a session's commands in order, and hides what they showed to be credentials."""

    def __init__(self) -> None:
        super().__init__()
        self._failed: Sequence[Step] = ()
        self._was_refused = False
        self._commands_left = 0
        self._before_retry: list[str] = []  # the values of the logins and exports since the failure

    def note_failure(self, command: str, error: str) -> None:
        is_refused = bool(_REFUSED.search(_NAME_IN_CODE.sub(" ", error)))
        if is_refused or not (self._was_refused and self._commands_left):
            self._failed, self._was_refused = steps_of(command), is_refused
            self._commands_left, self._before_retry = _COMMANDS_TO_RETRY, []

    def note_command(self, command: str) -> None:
        """Whether it passes does not matter: a wrong password is somebody's password too."""
        if not self._commands_left:
            return
        self._commands_left -= 1
        # A refusal may be in any language, so after another error a value that looks random still counts.
        if not (
            self._was_refused or any(map(_RANDOM.fullmatch, re.findall(r"[\w+-]{10,}", command[:2_000])))
        ):
            return
        steps = steps_of(command)
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if refused := [old for old in self._failed if _is_a_retry(step, old)]:
                # The credential that was refused is one too.
                self._learn([*self._before_retry, *_added(step, self._failed), *_added(refused[0], steps)])
            elif step.program in ("", "export") or step.program.startswith("$env:") or _logs_in(step):
                self._before_retry += _added(step, self._failed)
            elif (
                step.program in ("echo", "printf")
                and step.operator == "|"
                and following
                and _logs_in(following)
            ):
                self._before_retry += step.operands[-1:]

    def _learn(self, values: list[str]) -> None:
        self.add(
            value
            for value in values
            if (self._was_refused or _RANDOM.fullmatch(value)) and len(value) >= _SHORTEST
        )


def _is_a_retry(step: Step, failed: Step) -> bool:
    """The same program, with the same subcommand."""
    job = failed.job[:2]
    return not failed.prints_files and step.job[: len(job)] == job


def _logs_in(step: Step) -> bool:
    return any(map(_LOGS_IN.fullmatch, step.job[:3]))


def _added(step: Step, others: Sequence[Step]) -> Iterator[str]:
    """The values in the step that the others lack, without the names of options and variables."""
    known = {word for other in others for word in other.bare}
    known_parts = {part for word in known for part in _parts(word)}
    for before, word in zip(["", *step.bare], step.bare, strict=False):
        label = _LABEL.match(word)
        name, value = (label[0], word[label.end() :]) if label else (before, word)
        if word in known or not (label or before) or _NO_VALUE.fullmatch(value):
            continue
        if _NAMES_A_DEVICE.search(f"{step.program} {name}"):
            continue
        parts = [part for part in _parts(value) if part not in known_parts]
        if _NAMES_A_SECRET.search(name) and "://" not in value:
            yield value
        elif "://" in value or "=" in value:  # an address, or a list of settings
            yield from (
                part for part in parts if not (_ORDINARY.fullmatch(part) or _NO_VALUE.fullmatch(part))
            )
        elif not _ORDINARY.fullmatch(value):
            yield value
            yield from (part for part in parts if len(part) >= UNMISTAKABLE and not _ORDINARY.fullmatch(part))


def _parts(value: str) -> list[str]:
    return re.findall(r"""[^\s/:@?&=;,'"{}]+""", value)
