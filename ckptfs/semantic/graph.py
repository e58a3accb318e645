"""Walking a graph that is given as a function from a node to its neighbours."""

from collections import deque
from collections.abc import Callable, Iterable

Neighbours = Callable[[str], Iterable[str]]


def reachable(step: Neighbours, starts: Iterable[str], limit: int | None = None) -> dict[str, int]:
    """Up to `limit` nodes other than the starts, nearest first, each with its distance."""
    distances = dict.fromkeys(starts, 0)
    queue = deque(distances)
    found: dict[str, int] = {}
    while queue:
        node = queue.popleft()
        for neighbour in step(node):
            if neighbour not in distances:
                if len(found) == limit:
                    return found
                found[neighbour] = distances[neighbour] = distances[node] + 1
                queue.append(neighbour)
    return found


def shortest_path(step: Neighbours, start: str, goal: str) -> list[str] | None:
    """The nodes on the way, both ends included."""
    came_from = {start: start}
    queue = deque([start])
    while queue and goal not in came_from:
        node = queue.popleft()
        for neighbour in step(node):
            if neighbour not in came_from:
                came_from[neighbour] = node
                queue.append(neighbour)
    if goal not in came_from:
        return None
    path = [goal]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
