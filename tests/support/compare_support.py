"""Inputs that the tests of diffs and merges share."""

from collections import Counter


def folded(weights):
    return "".join(f"{';'.join(stack)} {weight}\n" for stack, weight in weights.items()).encode()


def random_stacks(rng, weights=range(1, 50)):
    """{(root, ..., leaf): weight}, over so few names that stacks recur and overlap."""
    return {
        tuple(rng.choices("abcde", k=rng.randint(1, 5))): rng.choice(weights)
        for _ in range(rng.randint(1, 14))
    }


def add_up(pairs):
    """{key: the sum of its values}, less those whose sum is zero."""
    sums = Counter()
    for key, value in pairs:
        sums[key] += value
    return {key: value for key, value in sums.items() if value}


def perf_sample(frames, ts=1.0, pid=7, event="cycles", period=100):
    """A sample as `perf script` prints it. Frames are (address, name, library), root first."""
    lines = [f"app {pid}/{pid} [001] {ts:.6f}: {period} {event}:"]
    lines += [f"\t{address:16x} {name} ({library})" for address, name, library in frames[::-1]]
    return ("\n".join(lines) + "\n\n").encode()


def calls(*names, library="/bin/app"):
    return [(0x1000 + 16 * i, name, library) for i, name in enumerate(names)]
