from tests.sources.chats import FOLDER, called, framed, ran, said, write_rollout
from tests.sources.samples import ago, uid
from tests.wiring.support import TIMEOUT, failure, told


def test_what_codex_got_past_is_answered_for_claude_code(machine, tmp_path):
    error = framed(TIMEOUT.error.replace("zsh:", "zsh:1:"), "exited with code 127")
    fails = called("shell", {"command": ["/bin/zsh", "-lc", TIMEOUT.command]}, error)
    for days in (1, 2, 3):
        write_rollout(tmp_path, uid(days), ago(days), said("user", "Serve."), *fails, *ran(TIMEOUT.remedy))
    machine.source = f"codex:{tmp_path}"
    machine.run()
    machine.teach(project=FOLDER.rpartition("/")[2])
    assert TIMEOUT.remedy in told(failure(folder=FOLDER))
