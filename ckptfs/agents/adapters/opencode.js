// Reports sessions, prompts and turns to `ckptfs hook opencode`. It never throws into opencode.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const PROGRAM = "ckptfs";
const FLAGS = [];
const READING_TOOLS = new Set(["read", "glob", "grep", "list", "webfetch", "todowrite"]);

// opencode loads a project's plugins from each folder up to the top of the worktree.
function hasProjectPlugin(folder, top) {
  if (existsSync(join(folder, ".opencode/plugins/ckptfs.js"))) return true;
  return folder !== top && folder !== dirname(folder) && hasProjectPlugin(dirname(folder), top);
}

// Only what stays the same from turn to turn is kept, so that the file grows by appending.
function asLines({ id, slug, projectID, directory, version, title }, messages) {
  const steady = ({ info, parts }) => ({
    info: info.role === "user" ? { ...info, summary: undefined } : info,
    parts,
  });
  return [{ id, slug, projectID, directory, version, title }, ...messages.map(steady)]
    .map((record) => JSON.stringify(record) + "\n")
    .join("");
}

export const Ckptfs = async ({ directory, worktree, client }) => {
  if (FLAGS.includes("--global") && hasProjectPlugin(directory, worktree)) return {};
  const open = new Set();
  const working = new Set();

  // Synchronous, because opencode does not wait for event handlers before it exits.
  function hook(event, session, fields = {}) {
    const payload = { hook_event_name: event, session_id: session, cwd: directory, ...fields };
    const input = JSON.stringify(payload);
    const words = ["hook", "opencode", ...FLAGS];
    const { stdout } = spawnSync(PROGRAM, words, { input, timeout: 120000 });
    const answer = JSON.parse(stdout?.toString() || "{}");
    if (answer.systemMessage) {
      const body = { message: answer.systemMessage, variant: "warning", duration: 15000 };
      client.tui.showToast({ body }).catch(() => {});
    }
    return answer;
  }

  async function report(event, session, fields) {
    let folder;
    try {
      const path = { id: session };
      const [info, messages] = await Promise.all([
        client.session.get({ path }),
        client.session.messages({ path }),
      ]);
      if (info.data.parentID) return {}; // A subagent works within its parent's turn.
      open.add(session);
      folder = mkdtempSync(join(tmpdir(), "ckptfs-"));
      const transcript_path = join(folder, "session.jsonl");
      writeFileSync(transcript_path, asLines(info.data, messages.data));
      return hook(event, session, { transcript_path, ...fields });
    } catch {
      return {};
    } finally {
      if (folder) rmSync(folder, { recursive: true, force: true });
    }
  }

  async function topSession(id) {
    const parent = open.has(id) ? null : (await client.session.get({ path: { id } })).data.parentID;
    return parent ? topSession(parent) : id;
  }

  let lastTurn;
  async function close() {
    await lastTurn;
    for (const session of open) {
      open.delete(session);
      try {
        hook("SessionEnd", session);
      } catch {
        // The other sessions must still be ended.
      }
    }
  }

  return {
    "command.execute.before": async (command, { parts }) => {
      const ours = parts.find((part) => part.type === "text" && part.text.startsWith("/ckpt "));
      if (ours && ["ckpt", "checkpoint"].includes(command.command)) {
        ours.text = `/ckpt ${command.arguments}${ours.text.slice(5)}`;
      }
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      await lastTurn;
      const answer = await report("UserPromptSubmit", sessionID, { prompt });
      if (answer.decision === "block") {
        // A plugin cannot answer by itself, so the model passes the result on.
        typed[0].text = `ckptfs has run my command. Repeat its output and do nothing else:\n\n${answer.reason}`;
      } else {
        working.add(sessionID);
        const note = answer.hookSpecificOutput?.additionalContext;
        if (note && typed.length) typed.at(-1).text += `\n\n${note}`;
      }
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (READING_TOOLS.has(tool)) return;
      try {
        const answer = hook("PostToolUse", await topSession(sessionID), { tool_input: args });
        const text = answer.hookSpecificOutput?.additionalContext;
        if (text && result.content) result.content.push({ type: "text", text }); // From MCP.
        else if (text) result.output += `\n\n${text}`;
      } catch {
        // The tool's own result must still reach the model.
      }
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await report("PreCompact", sessionID);
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (open.has(sessionID)) env.OPENCODE_SESSION_ID = sessionID;
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.status" && properties.status.type === "idle") {
        if (!working.delete(properties.sessionID)) return;
        await (lastTurn = report("Stop", properties.sessionID));
      } else if (type === "server.instance.disposed") {
        await close();
      }
    },
    dispose: close,
  };
};
