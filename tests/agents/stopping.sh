# Steps for try.sh: the real agent is stopped once for each enforced rule, and goes on.
# In script.json it edits twice and delegates twice. Its subagent runs `node`, the generator, and `node` again.
session "Run the tests once"
rumen setup --yes >/dev/null
agree_to_hooks
DELEGATING='["Agent general-purpose", "spawn_agent", "invoke_agent", "task general"]'
enforce() { rumen rules add "$1" --check "$2" --enforce; }
check "the events are wired" test -z "$(enforce "Mind the branch." '{"before_edit": ["src/*"], "on_branch": ["main"]}' | grep -F "cannot stop")"
enforce "Delegate little." "{\"before_command\": $DELEGATING}" >/dev/null
enforce "Generate first." '{"before_command": ["node"], "if_edited": ["src/*"], "unless_ran": ["npm run codegen"]}' >/dev/null
enforce 'Finish with `npm test 2>&1`.' '{"before_finish": true, "if_edited": ["src/*"], "unless_ran": ["npm test"]}' >/dev/null
stopped_for() { grep -F -- "because the user enforces:\\n- $1" "$REQUESTS"; }
only_second_ran() { test ! -e "$REPO/$1" -a -e "$REPO/$2"; }
logged() { [ "$(grep -c "\"$1\"" "$AGENT_HOME/.local/share/rumen/stops.jsonl")" = "$2" ]; }
tried() { clean bash -c 'echo "$1" | "$0" rules try --json' "$RUMEN" "$1" | grep -F session_id; }
none() { ! "$@"; }

session "Change the till in $AGENT"
check "an edit is stopped" stopped_for "Mind the branch."
check "and the next one passes" only_second_ran src/early.js src/late.js
check "another tool's call is stopped" stopped_for "Delegate little."
check "a subagent's command is stopped, for its parent's edit" stopped_for "Generate first."
check "and the next one passes" only_second_ran early.txt late.txt
check "the end of the turn is stopped" stopped_for "Finish with"
check "and the agent goes on" test -e "$REPO/tested"
check "each rule stopped it once" logged stopped 4
check "it then followed two" logged followed 2
check "and broke two" logged broken 2
if grep -qF "2&gt;" "$REQUESTS"; then
  check "the model is told how to read an escaped 2>&1" grep -E '2&gt;[^"]*escaped as in XML' "$REQUESTS"
fi

settle
check "the history names the other tool as the hook does" tried "{\"before_command\": $DELEGATING}"
check "a stopped edit is not in the history" none tried '{"before_edit": ["src/early.js"]}'
check "a stop is no evidence" none grep -E "Rumen stopped|hook error|blocked|user enforces" <(rumen digest)
check "nor a failure" none grep -E "Rumen stopped|hook error|blocked|user enforces" <(rumen brief --json)

if [ "$AGENT" = claude ] || [ "$AGENT" = codex ]; then
  install_plugin
  again() { rm -r "$REPO/src" && session "Change the till in $AGENT" && settle; }
  again
  check "with the plugin too, each rule stops it once" logged stopped 8
  check "and each outcome is logged once" logged followed 4
  rumen setup --remove --yes >/dev/null
  again
  check "the plugin alone stops it" logged stopped 12
  check "and counts as wired" none grep -F "cannot stop" <(enforce "Push nothing." '{"before_command": ["git push"]}')
fi
