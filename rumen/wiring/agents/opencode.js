// Written by `rumen setup`, and removed by `rumen setup --remove`. It hands OpenCode's events to `rumen hook`.
import { execFile, execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const WIRING = {/* wiring */};
const [PROGRAM, ...ARGUMENTS] = WIRING.hook;
const TIMEOUT_MS = 5000;

export const Rumen = async ({ directory, client }) => {
  // By session:
  const rules = new Map(); // OpenCode builds the system prompt anew for each request
  const created = new Map(); // the user's session that it is part of, if it began in this process
  const messages = new Map(); // the last of the user's, and of the agent's
  const sentBack = new Set();

  const isSubagent = (session) => (created.get(session) ?? session) !== session;
  const eventText = (name, session, more) => {
    const ids = isSubagent(session) ? { session_id: created.get(session), agent_id: session } : { session_id: session };
    return JSON.stringify({ hook_event_name: name, cwd: directory, ...ids, ...more });
  };
  // Whatever goes wrong ends in an empty reply.
  const replyIn = (text) => {
    try {
      const { systemMessage: message, hookSpecificOutput: output, reason } = JSON.parse(text);
      if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
      return { context: output?.additionalContext, reason };
    } catch {
      return {};
    }
  };
  const ask = (...event) =>
    new Promise((resolve) => {
      const hook = execFile(PROGRAM, ARGUMENTS, { timeout: TIMEOUT_MS }, (_, reply) => resolve(reply));
      hook.stdin.on("error", () => {}).end(eventText(...event));
    }).then(replyIn, () => ({}));
  // OpenCode does not wait for the handler of an event, and `opencode run` may exit next.
  const askAtOnce = (...event) => {
    try {
      const options = { input: eventText(...event), timeout: TIMEOUT_MS, stdio: ["pipe", "pipe", "ignore"] };
      return replyIn(execFileSync(PROGRAM, ARGUMENTS, options));
    } catch {
      return {};
    }
  };

  // No hook ends a turn. A prompt that is stored just after the last step keeps the turn going.
  const endTurn = (session) => {
    const { user, assistant } = messages.get(session) ?? {};
    if (!user || assistant?.summary || isSubagent(session) || !existsSync(WIRING.enforcing)) return;
    const { reason } = askAtOnce("Stop", session, { stop_hook_active: sentBack.delete(session) });
    if (!reason) return;
    sentBack.add(session);
    const { agent, model, variant } = user; // or the session would switch to the defaults
    const parts = [{ type: "text", text: reason, synthetic: true }];
    client.session.prompt({ path: { id: session }, body: { agent, model, variant, parts } }).catch(() => {});
  };

  return {
    config: async (config) => {
      if (WIRING.mcp) config.mcp = { rumen: { type: "local", command: WIRING.mcp }, ...config.mcp };
    },
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!sessionID) return;
      if (!rules.has(sessionID)) {
        const source = created.has(sessionID) ? "startup" : "resume";
        rules.set(sessionID, ask(isSubagent(sessionID) ? "SubagentStart" : "SessionStart", sessionID, { source }));
      }
      const { context } = await rules.get(sessionID);
      if (context) output.system.push(context);
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!existsSync(WIRING.enforcing)) return;
      const { reason } = await ask("PreToolUse", sessionID, { tool_name: tool, tool_input: args });
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const call = { tool_name: tool, tool_input: args };
      if (tool === "bash") {
        const outcome = { command: args?.command, output: result.output, exit: result.metadata?.exit };
        const { context } = await ask("tool.execute.after", sessionID, { ...call, ...outcome });
        if (context) result.output += `\n\n${context}`;
      } else if (existsSync(WIRING.enforcing)) await ask("PostToolUse", sessionID, call);
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {};
      if (type === "session.created") created.set(info.id, created.get(info.parentID) ?? info.parentID ?? info.id);
      if (type === "message.updated") messages.set(info.sessionID, { ...messages.get(info.sessionID), [info.role]: info });
      if (type === "message.part.updated" && part.type === "step-finish" && part.reason === "stop") endTurn(part.sessionID);
      if (type === "session.idle" && !isSubagent(sessionID)) askAtOnce(type, sessionID);
    },
  };
};
