"""How to point each real agent at the scripted model, and give it one prompt."""

import json
import subprocess


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Agent:
    sigil = "/"

    def __init__(self, home, root, url):
        self.home, self.root, self.url = home, root, url

    def approve(self, env):
        """What a user does once, after `ckptfs setup`."""

    def ask_visibly(self, prompt):
        """Start it so that it shows its hooks' messages, if need be in its terminal interface."""
        return self.ask(prompt, again=False)

    def command(self, words):
        return self.ask(f"{self.sigil}ckpt {words}", again=True)


class Claude(Agent):
    options = ("--allowedTools=Bash,Write,Agent", "-p")

    def configure(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",
        }

    def ask(self, prompt, again):
        return ["claude", *["--continue"] * again, *self.options, prompt]

    def resume(self, printed, prompt):
        return f"{printed} -p {prompt}"

    def ask_visibly(self, prompt):
        return [*self.ask(prompt, again=False), "--output-format=stream-json", "--verbose"]

    def ask_in_sandbox(self, prompt):
        sandbox = {"enabled": True, "allowUnsandboxedCommands": False, "failIfUnavailable": True}
        return [*self.ask(prompt, again=False), "--settings", json.dumps({"sandbox": sandbox})]


class Gemini(Agent):
    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-flash"},
        }
        write(self.home / ".gemini/settings.json", settings)
        return {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def ask(self, prompt, again):
        return ["gemini", "--yolo", *["--resume=latest"] * again, "-p", prompt]

    def resume(self, printed, prompt):
        return f"{printed} -p {prompt}"


class Codex(Agent):
    sigil = "$"

    def configure(self):
        write(
            self.home / ".codex/config.toml",
            'model = "scripted"\nmodel_provider = "scripted"\nsandbox_mode = "workspace-write"\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{self.url}/v1"\n'
            f'wire_api = "responses"\n[projects."{self.root}"]\ntrust_level = "trusted"\n',
        )
        return {}

    def approve(self, env):
        """Records what approving in /hooks does."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["codex", "app-server"], cwd=self.root, env=env, **pipes) as server:
            client = {"clientInfo": {"name": "trial", "version": "1"}}
            for message in (
                {"id": 1, "method": "initialize", "params": client},
                {"method": "initialized"},
                {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.root)]}},
            ):
                server.stdin.write(json.dumps(message).encode() + b"\n")
            server.stdin.flush()
            listed = next(r for r in map(json.loads, server.stdout) if r.get("id") == 2)
        with open(self.home / ".codex/config.toml", "a") as config:
            for hook in listed["result"]["data"][0]["hooks"]:
                config.write(f'[hooks.state."{hook["key"]}"]\n')
                config.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def ask_visibly(self, prompt):
        return ["codex", "--no-daemon", prompt]

    def ask_in_sandbox(self, prompt):
        return self.ask(prompt, again=False)

    def ask(self, prompt, again):
        # Unless a server is required, a turn does not wait for it to start.
        wait = ["-c", "mcp_servers.ckptfs.required=true"]
        return ["codex", *wait, "exec", *["resume", "--last"] * again, prompt]

    def resume(self, printed, prompt):
        return f"{printed.replace('codex', 'codex exec', 1)} {prompt}"


class Opencode(Agent):
    def configure(self):
        provider = {"anthropic": {"options": {"baseURL": f"{self.url}/v1", "apiKey": "none"}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        write(self.home / ".config/opencode/opencode.json", settings)
        off = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}

    def ask(self, prompt, again):
        # It would put an argument that holds a space in quotes.
        return ["opencode", "run", *["--continue"] * again, *prompt.split()]

    def ask_visibly(self, prompt):
        return ["opencode", "--prompt", prompt]

    def command(self, words):
        return ["opencode", "run", "--continue", "--command", "ckpt", *words.split()]

    def resume(self, printed, prompt):
        return f"{printed.replace('opencode --session', 'opencode run --session')} {prompt}"


AGENTS = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": Opencode}
