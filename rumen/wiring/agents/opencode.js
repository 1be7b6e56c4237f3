// Written by `rumen setup`, and removed by `rumen setup --remove`. It hands OpenCode's events to `rumen hook`.
import { execFile, execFileSync } from "node:child_process";

const COMMANDS = {/* commands */};
const [PROGRAM, ...ARGUMENTS] = COMMANDS.hook;
const TIMEOUT_MS = 5000;

export const Rumen = async ({ directory, client }) => {
  const rules = new Map(); // by session, since OpenCode builds the system prompt anew for each request
  const subagents = new Set();
  const eventText = (name, session, more) =>
    JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, ...more });

  // Whatever goes wrong ends in silence.
  const ask = (name, session, more) =>
    new Promise((resolve) => {
      const hook = execFile(PROGRAM, ARGUMENTS, { timeout: TIMEOUT_MS }, (_, reply) => resolve(reply));
      hook.stdin.on("error", () => {}).end(eventText(name, session, more));
    })
      .then(JSON.parse)
      .then(({ systemMessage: message, hookSpecificOutput: output }) => {
        if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
        return output.additionalContext;
      })
      .catch(() => "");

  return {
    config: async (config) => {
      if (COMMANDS.mcp) config.mcp = { rumen: { type: "local", command: COMMANDS.mcp }, ...config.mcp };
    },
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!sessionID) return;
      if (!rules.has(sessionID)) {
        rules.set(sessionID, ask(subagents.has(sessionID) ? "SubagentStart" : "SessionStart", sessionID));
      }
      const text = await rules.get(sessionID);
      if (text) output.system.push(text);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (tool !== "bash") return;
      const call = { command: args?.command, output: result.output, exit: result.metadata?.exit };
      const text = await ask("tool.execute.after", sessionID, call);
      if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      if (type !== "session.idle" || subagents.has(properties.sessionID)) return;
      try {
        // OpenCode does not wait for this handler, and `opencode run` exits next.
        const input = eventText(type, properties.sessionID);
        execFileSync(PROGRAM, ARGUMENTS, { input, timeout: TIMEOUT_MS, stdio: ["pipe", "ignore", "ignore"] });
      } catch {}
    },
  };
};
