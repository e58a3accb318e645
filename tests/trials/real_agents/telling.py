"""A real agent is told what its command destroyed, and follows the notice to bring it back."""

import json
import shlex
import time

_SHOWN = "ckptfs: this turn overwrote"
_LINT = "rm told.txt; echo DEBUG=1 >.env; exit $1"


def prepare(trial):
    script = f"echo '{_LINT}' >lint; echo 'Read me.' >told.txt; echo KEY=1 >.env"
    trial.run("sh", "-c", f"{script}; echo .env >>.git/info/exclude")
    trial.model.requests.clear()


def hearers(trial, *prompts):
    """For each prompt, count the notices in the last request of the conversation that it began."""
    return [trial.sent(prompt).count("ckptfs: your command") for prompt in prompts]


def check_restored(trial):
    found = trial.files().get("told.txt"), (trial.root / ".env").read_text()
    trial.check("its command restores the files", found, ("Read me.\n", "KEY=1\n"))


def told_and_repaired(trial):
    """The notice reaches the model, also after a failure and in the agent's sandbox."""
    ask = getattr(trial.agent, "ask_in_sandbox", lambda prompt: trial.agent.ask(prompt, False))
    for code in (0, 1):
        prepare(trial)
        trial.run(*ask(f"foxtrot SHELL<sh lint {code}> REPAIR<as told>"))
        trial.check(f"it is told once after exit {code}", hearers(trial, "foxtrot"), [1])
        check_restored(trial)
    undo = trial.ckptfs("log", "--steps")[0]["steps"][-1]
    trial.check(
        "the undo is the agent's", (undo["actor"], "undo" in undo["command"]), (trial.name, True)
    )


def person_is_told(trial):
    """The person is shown what the turn has left destroyed."""
    prepare(trial)
    tmux = "tmux", "-S", str(trial.root.parent / "tmux")
    start = shlex.join(trial.agent.ask_visibly("golf SHELL<sh lint 0>"))
    trial.run(*tmux, "new-session", "-d", "-x", "200", "-y", "50", f"{start}; sleep 200")
    screen, deadline = "", time.monotonic() + 120
    try:
        while _SHOWN not in screen and time.monotonic() < deadline:
            time.sleep(0.5)
            screen = trial.run(*tmux, "capture-pane", "-pJ", "-S", "-")
    finally:
        trial.run(*tmux, "kill-session")
    trial.check("the agent's terminal shows it", _SHOWN if _SHOWN in screen else screen, _SHOWN)


def subagent_is_told(trial):
    """A subagent hears of its own command, and its parent does not."""
    prepare(trial)
    waiting = "SHELL<until [ -e done.txt ]; do sleep 0.2; done; rm done.txt>"
    inner = "SHELL<sh lint 0> REPAIR<as told> SHELL<touch done.txt>"
    trial.run(*trial.agent.ask(f"hotel DELEGATE<<{inner} >> {waiting}", again=False))
    told = [each for each in map(json.dumps, trial.model.requests) if "ckptfs: your" in each]
    trial.check("only the subagent is told", {"hotel" in each for each in told}, {False})
    check_restored(trial)
