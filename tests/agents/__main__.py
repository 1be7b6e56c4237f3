"""Try the real agents with a Rumen that was installed from its wheel. Linux only, and npm must be there.

    python -m tests.agents [AGENT...]

The agents are installed into Rumen's cache folder, unless AGENTS_BIN names a `node_modules/.bin` with them.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rumen.embedded.server import programs
from rumen.folders import cache_home

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
}
HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]


def install_agents(names):
    folder = Path(cache_home(), "test-agents")
    subprocess.run(["npm", "install", "--prefix", folder, *(PACKAGES[name] for name in names)], check=True)
    return folder / "node_modules/.bin"


def install_rumen(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--constraint", CHECKOUT / "constraints.txt", f"{CHECKOUT}[mcp]"], check=True)
    return folder / "bin/rumen"


def main():
    names = sys.argv[1:] or list(PACKAGES)
    if unknown := set(names) - set(PACKAGES):
        sys.exit(f"No agent is called {min(unknown)}. There are: {', '.join(PACKAGES)}.")
    postgres = os.environ.get("RUMEN_PG_BIN")
    with tempfile.TemporaryDirectory(prefix="rumen-wheel-") as folder:
        environment = os.environ | {
            "AGENTS_BIN": os.environ.get("AGENTS_BIN") or str(install_agents(names)),
            "RUMEN": str(install_rumen(Path(folder))),
            "RUMEN_PG_BIN": str(programs(Path(postgres) if postgres else None)),
        }
        steps = ([], [HERE / "learning.sh"], [HERE / "stopping.sh"])
        tries = [[HERE / "try.sh", name, *file] for name in names for file in steps]
        codes = [subprocess.run(command, env=environment).returncode for command in tries]
    sys.exit(any(codes))


main()
