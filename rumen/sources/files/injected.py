"""Text that an agent's program adds to the user's messages."""

import re

_WHOLE_MESSAGE = (
    "<command-message>",
    "<command-name>",
    "<local-command-caveat>",
    "<local-command-stdout>",
    "<local-command-stderr>",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "Base directory for this skill:",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "[Request interrupted by user",
)
_BLOCK = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics|task-notification"
    r"|user-prompt-submit-hook|session-start-hook)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)


def strip_injected(text: str) -> str:
    """Return only what the user typed."""
    text = _BLOCK.sub(" ", text) if "<" in text else text
    return "" if text.lstrip().startswith(_WHOLE_MESSAGE) else text
