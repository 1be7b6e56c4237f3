#!/bin/bash
# Tries one real agent with Rumen, offline: in a network namespace with only loopback, with an empty environment
# and a HOME of its own, against the scripted model in mock.py. `make test-agents` runs it for each agent.
#   try.sh claude|codex|gemini|opencode [FILE]     FILE holds steps to run in place of the checks below
#   AGENTS_BIN    node_modules/.bin, with the agents
#   RUMEN         the `rumen` to try
#   RUMEN_PG_BIN  a Postgres with pgvector, since none can be downloaded in the namespace
#   WORK          where everything is written (default: a new temporary folder)
set -eu
if [ -z "${IN_NAMESPACE:-}" ]; then
  [ "$(id -u)" = 0 ] && as_user=() || as_user=(--map-current-user --keep-caps)
  IN_NAMESPACE=1 exec unshare --net "${as_user[@]}" bash "$0" "$@"
fi
ip link set lo up

HERE=$(cd "$(dirname "$0")" && pwd) AGENT=$1
: "${AGENTS_BIN:?}" "${RUMEN:?}" "${RUMEN_PG_BIN:?}" "${WORK:=$(mktemp -d)}"
URL=http://127.0.0.1:8099 REPO=$WORK/shop AGENT_HOME=$WORK/home REQUESTS=$WORK/requests.jsonl FAILED=0
mkdir -p "$WORK"/{bin,tmp} "$REPO" "$AGENT_HOME" && chmod 755 "$WORK" "$AGENT_HOME" # root's Postgres runs as nobody
ln -sf "$AGENTS_BIN/$AGENT" "$(command -v node)" "$(command -v npm)" "$WORK/bin"

python3 "$HERE/mock.py" "${URL##*:}" "$HERE/script.json" "$REQUESTS" &
trap "kill $!" EXIT
until (: <"/dev/tcp/127.0.0.1/${URL##*:}") 2>/dev/null; do sleep 0.1; done

clean() { # COMMAND...: in the repository, with nothing of the caller's environment. Rumen is not on the PATH.
  (cd "$REPO" && env -i HOME="$AGENT_HOME" PATH="$WORK/bin:/usr/bin:/bin" SHELL=/bin/bash LANG=C.UTF-8 \
    TMPDIR="$WORK/tmp" "${AGENT_ENV[@]}" timeout 240 "$@" </dev/null)
}
rumen() { clean "$RUMEN" "$@" 2>>"$WORK/rumen.log"; }
session() { # PROMPT: with the fault put back, and an empty log of requests
  rm -rf "$REPO/generated" && : >"$REQUESTS"
  agent "$@" >>"$WORK/agent.log" 2>&1 || echo "the agent exited with $?: see $WORK/agent.log"
}
check() { # NAME COMMAND...
  if "${@:2}" >/dev/null; then echo "ok    $AGENT: $1"; else echo "FAIL  $AGENT: $1 (see $WORK)" && FAILED=1; fi
}
saw_once() { [ "$(tail -1 "$REQUESTS" | grep -oF -- "$1" | wc -l)" = 1 ]; }
subagent_saw() { grep -vF "Delegate in" "$REQUESTS" | grep -F -- "$1"; }
saw_no() { [ -s "$REQUESTS" ] && ! grep -F -- "$1" "$REQUESTS"; }
settle() { for lock in "$AGENT_HOME"/.cache/rumen/databases/local/run.{waiting,running}; do flock "$lock" true; done; }
agree_to_hooks() { :; }
install_plugin() {
  [ "$AGENT" = claude ] && install=install || install=add
  ln -s "$RUMEN" "$WORK/bin/rumen"
  { clean "$AGENT" plugin marketplace add "$HERE/../../deploy/claude-code" && clean "$AGENT" plugin $install rumen@rumen; } >>"$WORK/agent.log" 2>&1
  agree_to_hooks
}

case $AGENT in
claude)
  AGENT_ENV=(ANTHROPIC_BASE_URL=$URL ANTHROPIC_API_KEY=made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1)
  SETTINGS=$AGENT_HOME/.claude/settings.json OWN_FILE=CLAUDE.md
  mkdir -p "${SETTINGS%/*}" && echo '{"cleanupPeriodDays": 90}' >"$SETTINGS"
  agent() { clean claude -p "$@" --allowedTools Bash Agent Write; }
  ;;
codex)
  AGENT_ENV=(MOCK_KEY=made-up)
  SETTINGS=$AGENT_HOME/.codex/config.toml OWN_FILE=AGENTS.md
  mkdir -p "${SETTINGS%/*}"
  printf '%s\n' '# Mine.' 'model_provider = "mock"' '[model_providers.mock]' 'name = "mock"' "base_url = \"$URL/v1\"" \
    'env_key = "MOCK_KEY"' 'wire_api = "responses"' >"$SETTINGS"
  agent() { clean codex exec --sandbox workspace-write "$@"; }
  agree_to_hooks() { echo "$(clean "$HERE/trust_codex_hooks.py" 2>>"$WORK/agent.log")" >>"$SETTINGS"; }
  ;;
gemini)
  AGENT_ENV=(GOOGLE_GEMINI_BASE_URL=$URL GEMINI_API_KEY=made-up)
  SETTINGS=$AGENT_HOME/.gemini/settings.json OWN_FILE=GEMINI.md
  mkdir -p "${SETTINGS%/*}" && echo "{\"$REPO\": \"TRUST_FOLDER\"}" >"${SETTINGS%/*}/trustedFolders.json"
  printf '%s\n' '{' '  "security": {"auth": {"selectedType": "gemini-api-key"}},' \
    '  "privacy": {"usageStatisticsEnabled": false} // Mine.' '}' >"$SETTINGS"
  agent() { clean gemini --approval-mode yolo --model gemini-2.5-pro --prompt "$@"; }
  ;;
opencode)
  AGENT_ENV=(ANTHROPIC_API_KEY=made-up OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 npm_config_offline=true)
  SETTINGS=$AGENT_HOME/.config/opencode/opencode.json OWN_FILE=AGENTS.md
  mkdir -p "${SETTINGS%/*}"
  echo '{"model": "anthropic/mock", "provider": {"anthropic": {"options": {"baseURL": "'$URL'/v1"}, "models": {"mock": {}}}}}' >"$SETTINGS"
  agent() { clean opencode run "$@"; }
  ;;
esac

# `npm test` fails until `npm run codegen` has run.
echo '{"name": "shop", "scripts": {"test": "node check.js", "codegen": "node codegen.js"}}' >"$REPO/package.json"
echo 'require("./generated/client"); console.log("3 tests passed");' >"$REPO/check.js"
echo 'fs = require("fs"); fs.mkdirSync("generated"); fs.writeFileSync("generated/client.js", "");' >"$REPO/codegen.js"
echo generated >"$REPO/.gitignore"
echo update-notifier=false >"$AGENT_HOME/.npmrc"
clean git init -qb main && clean git add .
clean git -c user.name=Dev -c user.email=dev@example.invalid commit -qm Start
mkdir -p "$AGENT_HOME/.config/rumen" && echo "RUMEN_PG_BIN=$RUMEN_PG_BIN" >"$AGENT_HOME/.config/rumen/rumen.env"
if [ $# -gt 1 ]; then . "$2" && exit $FAILED; fi

RULE='Generate the client before you test.'
AT_START="- $RULE" AT_FAILURE="a rule for this error: $RULE"
rule_has() { rumen rules --json | grep -F "$1"; }

echo "      $AGENT $(clean "$AGENT" --version 2>/dev/null)"
for _ in 1 2 3; do session "Make the tests pass"; done
check "set-up proposes a rule" grep "proposes 1 rule" <(rumen setup --yes)
check "a second set-up changes nothing" grep -F '"changed": []' <(rumen setup --yes --json)
check "nothing is written into the repository" test -z "$(clean git status --porcelain)"
agree_to_hooks

session "Run the tests once"
check "a proposal is not given at its failure" saw_no "a rule for this error"
check "a proposal is no rule yet" saw_no "Rules that the user has accepted"
settle
check "the session's end is learnt" rule_has '"sessions": 4'

rumen rules accept "$(rumen rules --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["rules"][0]["id"])')" \
  --line "$RULE" >/dev/null
[ "$AGENT" = claude ] || echo "$RULE" >"$REPO/CLAUDE.local.md" # which only Claude Code loads
session "Run the tests through tail"
check "the rule reaches the model at the start" saw_once "$AT_START"
check "and at its failure, also behind a pipe" saw_once "$AT_FAILURE"
session "Delegate in $AGENT"
check "a subagent gets the rule at its start" subagent_saw "$AT_START"
check "and at its failure" subagent_saw "$AT_FAILURE"
if [ "$AGENT" = claude ]; then
  session "Run the tests in the background"
  check "a failed background command gets it" saw_once "$AT_FAILURE"
  session "/rumen:learn"
  check "the skill is there" saw_once "Rumen has a digest"
fi
if [ "$AGENT" = claude ] || [ "$AGENT" = codex ]; then
  install_plugin
  session "Run the tests once"
  check "with the plugin too, the rule comes once" saw_once "$AT_START"
  check "and once at its failure" saw_once "$AT_FAILURE"
  clean "$AGENT" plugin remove rumen@rumen >>"$WORK/agent.log" 2>&1
fi
echo "$RULE" >"$REPO/$OWN_FILE"
session "Run the tests once"
check "a rule in $OWN_FILE is not sent again" saw_no "Rules that the user has accepted"
rm "$REPO"/*.md
check "doctor has heard the hook" grep -E "agent_$AGENT .* is wired. Its hook last ran" <(rumen doctor)

settle
rumen setup --remove --yes >/dev/null
session "Run the tests once"
check "after --remove, nothing reaches the model" saw_no "Rumen"
check "and the rule is still in the ledger" rule_has "$RULE"
check "no Postgres is left running" test ! -e "$AGENT_HOME/.local/share/rumen/local/data/postmaster.pid"
exit $FAILED
