"""Random reads, writes, truncates and mapped writes, on the mount and on a plain file alike.

Usage: python -m tests.trials.exerciser --steps 100000
"""

import argparse
import mmap
import os
import random

import xxhash

from tests.trials import scratch_workspace

LIMIT = 3_000_000


def _step(rng, descriptors):
    size = os.fstat(descriptors[1]).st_size
    offset, length = rng.randrange(LIMIT), rng.choice([1, 100, 4096, 70_000, 300_000])
    data = rng.randbytes(length)
    kind = rng.choices(["read", "write", "truncate", "map", "uncache"], [6, 6, 1, 4, 1])[0]
    seen = []
    for descriptor in descriptors:
        if kind == "write":
            os.pwrite(descriptor, data, offset)
        elif kind == "truncate":
            os.ftruncate(descriptor, offset)
        elif kind == "map" and offset + length <= size:
            with mmap.mmap(descriptor, size) as pages:
                pages[offset : offset + length] = data
        elif kind == "uncache":
            os.fsync(descriptor)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        seen.append((os.fstat(descriptor).st_size, os.pread(descriptor, length, offset)))
    assert seen[0] == seen[1], f"{kind} of {length} at {offset}"


def run(folder, plain, steps, seed):
    """Returns how many checkpoints were compared with the plain file."""
    rng = random.Random(seed)
    descriptors = [os.open(path, os.O_RDWR | os.O_CREAT) for path in (folder.root / "file", plain)]
    expected = {}
    try:
        for _ in range(steps):
            _step(rng, descriptors)
            if rng.random() < 0.01:
                expected[folder.save()] = xxhash.xxh3_128_digest(plain.read_bytes())
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    for number, digest in expected.items():
        assert xxhash.xxh3_128_digest((folder.checkpoint(number) / "file").read_bytes()) == digest
    folder.unmount()
    assert (folder.root / "file").read_bytes() == plain.read_bytes()
    return len(expected)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with scratch_workspace() as (folder, scratch):
        compared = run(folder.mount(), scratch / "plain", arguments.steps, arguments.seed)
    print(f"{arguments.steps} steps agree, and so do {compared} checkpoints")
