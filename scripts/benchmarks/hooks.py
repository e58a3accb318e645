"""What a hook costs, against a bare Python start."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

PROGRAM = os.path.join(os.path.dirname(sys.executable), "ckptfs")
HOOK = [PROGRAM, "hook", "claude"]
TRANSCRIPT_SIZE = 5_000_000
PROJECT = """git init -q; mkdir docs; seq -f 'the line %g' 300 >main.txt
for n in $(seq 1000); do seq -f 'the line %g' 50 >docs/$n; done
git add -A; git -c user.name=Bench -c user.email=bench@example.invalid commit -qm first"""
AS_AGENT = ("CKPTFS_ACTOR=claude", "CKPTFS_SESSION=s")
WORK = {
    "after an edit": 'sed -i "1d; \\$a $(date)" main.txt',
    "after a loss": "sh ../lint",
}


def main(parser):
    parser.add_argument("rounds", nargs="?", type=int, default=20)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        root, transcript = f"{scratch}/work", f"{scratch}/session.jsonl"
        os.mkdir(root)
        env = {"HOME": scratch, "PATH": "/usr/bin:/bin"}

        def run(command, data=b"", wanted=b""):
            start = time.perf_counter()
            done = subprocess.run(command, input=data, cwd=root, env=env, capture_output=True)
            assert not done.returncode and wanted in done.stdout, done
            return time.perf_counter() - start

        def event(name, **fields):
            common = {"session_id": "s", "cwd": root, "transcript_path": transcript}
            return json.dumps(common | fields | {"hook_event_name": name}).encode()

        with open(f"{scratch}/lint", "w") as file:
            file.write("set -- docs/*; rm $1")
        line = json.dumps({"type": "assistant", "message": {"content": "word " * 400}}) + "\n"
        with open(transcript, "w") as file:
            file.write(line * (TRANSCRIPT_SIZE // len(line)))
        after_tool = event("PostToolUse", tool_input={"command": "make"}, tool_response="x" * 4000)
        cases = {
            "python -c pass": ([sys.executable, "-c", "pass"], b""),
            "session start": (HOOK, event("SessionStart")),
            "prompt": (HOOK, event("UserPromptSubmit", prompt="add a total")),
            "before a tool": (HOOK, event("PreToolUse", tool_input={"command": "make"})),
            "after a tool": (HOOK, after_tool),
            "after an edit": (HOOK, after_tool),
            "after a loss": (HOOK, after_tool, b"deleted"),
            "turn end": (HOOK, event("Stop", last_assistant_message="Done.")),
            "empty input": (HOOK, b""),
            "malformed input": (HOOK, b"{"),
            "100 MB input": (HOOK, event("UserPromptSubmit", prompt="x" * 10**8)),
        }
        times = {name: [] for name in cases}
        run(["sh", "-ec", PROJECT])
        run([PROGRAM, "mount"])
        try:
            for _ in range(rounds):
                for name, case in cases.items():
                    # As between an agent's turns, the recorder has finished with the last event.
                    run([PROGRAM, "save"])
                    if name in WORK:  # The hook follows at once, and so waits for the recorder.
                        run(["env", *AS_AGENT, "sh", "-ec", WORK[name]])
                    times[name].append(run(*case))
        finally:
            run([PROGRAM, "unmount", "--force"])
    bare = statistics.median(times["python -c pass"])
    for name, samples in times.items():
        median = statistics.median(samples)
        print(f"{name:<16}{median * 1000:7.1f} ms {median / bare:5.1f}x")
