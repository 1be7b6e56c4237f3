"""Commands that destroy or bypass something. They are history, and never a rule by themselves."""

import re

_DESTROYS = (
    r"\brm\b[^&;|]* (?:-\w*[rRf]|--recursive)|\bp?kill|\btaskkill|\bprune\b|\bdown\b.* (?:-v|--volumes)\b"
    r"|-delete\b|\bdropdb\b|\b(?:db|migrate)[: ](?:reset|drop|fresh)|\bdestroy\b|\brimraf\b|\bdd if="
    r"|\bgit\b[^&;|]* (?:reset --hard|checkout (?:--|\.)|branch -D|restore|clean|stash (?:drop|clear))"
    r"|(?i:\bdrop (?:table|database|schema)|\btruncate\b|remove-item\b|stop-process|\b(?:rmdir|rd) /s)"
)
_BYPASSES = (
    r"--force|\b(?:git|docker)\b[^&;|]* -\w*f\b(?! \S+\.ya?ml)|--no-verify|--no-gpg-sign|\b(?:sudo|doas)\b"
    r"|\|\s*(?:\S*/)?(?:(?:ba|z)?sh|iex|python3?)\b|\b(?:ba|z)?sh (?:-c ['\"]?\$|<)\((?:curl|wget)"
    r"|--insecure|\bcurl\b[^&;|]* -\w*k\b|\bchmod\b[^&;|]* 777|\bHUSKY=0|\bSKIP\w*=|--no-check-cert"
    r"|--break-system-packages|--legacy-peer-deps|--dangerous|\bcommit\b[^&;|]* -n\b|hooksPath|--no-sandbox"
    r"|(?i:ssl_?(?:no_)?verify|reject_unauthorized|gpgsign=false|ExecutionPolicy|skip-?tests|--admin\b)"
    r"|--accept-data-loss|--trusted-host"
)
_RISKY = re.compile(f"{_DESTROYS}|{_BYPASSES}")


def risky_part(command: str) -> str:
    """Empty if it has none."""
    found = _RISKY.search(command)
    return found[0] if found else ""


def is_risky(command: str) -> bool:
    return bool(risky_part(command))
