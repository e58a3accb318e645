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


def main(parser):
    parser.add_argument("rounds", nargs="?", type=int, default=20)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        root, transcript = f"{scratch}/work", f"{scratch}/session.jsonl"
        os.mkdir(root)
        env = {"HOME": scratch, "PATH": "/usr/bin:/bin"}

        def run(command, data=b""):
            start = time.perf_counter()
            subprocess.run(command, input=data, cwd=root, env=env, check=True, capture_output=True)
            return time.perf_counter() - start

        def event(name, **fields):
            common = {"session_id": "s", "cwd": root, "transcript_path": transcript}
            return json.dumps(common | fields | {"hook_event_name": name}).encode()

        line = json.dumps({"type": "assistant", "message": {"content": "word " * 400}}) + "\n"
        with open(transcript, "w") as file:
            file.write(line * (TRANSCRIPT_SIZE // len(line)))
        cases = {
            "python -c pass": ([sys.executable, "-c", "pass"], b""),
            "session start": (HOOK, event("SessionStart")),
            "prompt": (HOOK, event("UserPromptSubmit", prompt="add a total")),
            "before a tool": (HOOK, event("PreToolUse", tool_input={"command": "make"})),
            "turn end": (HOOK, event("Stop", last_assistant_message="Done.")),
            "empty input": (HOOK, b""),
            "malformed input": (HOOK, b"{"),
            "100 MB input": (HOOK, event("UserPromptSubmit", prompt="x" * 10**8)),
        }
        times = {name: [] for name in cases}
        run([PROGRAM, "mount"])
        try:
            for _ in range(rounds):
                for name, case in cases.items():
                    # As between an agent's turns, the recorder has finished with the last event.
                    run([PROGRAM, "save"])
                    times[name].append(run(*case))
        finally:
            run([PROGRAM, "unmount", "--force"])
    bare = statistics.median(times["python -c pass"])
    for name, samples in times.items():
        median = statistics.median(samples)
        print(f"{name:<16}{median * 1000:7.1f} ms {median / bare:5.1f}x")
