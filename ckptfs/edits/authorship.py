"""Who wrote each line of a file."""

from collections import defaultdict
from collections.abc import Sequence

from ckptfs.edits.file_history import FileHistory
from ckptfs.edits.line import Author, Means, Writer
from ckptfs.edits.tracking import Tracker
from ckptfs.git.blame import CommittedLines
from ckptfs.lines import comparable
from ckptfs.model import Point, Version


class Authorship(Tracker):
    def writer(self, version: Version) -> Writer:
        """After a version that is not kept, nobody can say who wrote what is new."""
        writer = super().writer(version)
        last = self.files[version.path].entry
        if last and last.not_kept and writer.means is Means.HAND:
            return writer._replace(author=Author(version.change, version.path))
        return writer

    def of(self, path: bytes) -> list[Author]:
        """One for each line of the file, as it is where the history ends."""
        return [line.author for line in self.file(path, self.history.until.change).text.lines]

    def of_lines(self, wanted: Sequence[tuple[Version, int]]) -> list[Author]:
        """The authors of lines in several versions, each line given by its index."""
        found: dict[tuple[Version, int], Author] = {}
        for version, number in sorted(wanted, key=lambda pair: pair[0].change):
            file = self.file(version.path, version.change)
            is_known = file.is_text and number < len(file.text.lines)
            unknown = Author(version.change, version.path)
            found[version, number] = file.text.lines[number].author if is_known else unknown
        return [found[pair] for pair in wanted]


def authors_with_commits(history: FileHistory, root: str, path: bytes) -> list[Author]:
    """As `Authorship.of`. git is asked about the lines that were not seen being written."""
    authorship = Authorship(history, root)
    authors = authorship.of(path)
    unseen: dict[Author, list[int]] = defaultdict(list)
    for number, author in enumerate(authors):
        if author.run is None:
            unseen[author].append(number)
    text = comparable(b"".join(authorship.files[path].text.text))
    git, commands = CommittedLines(history.store, root), history.commands
    for author, numbers in unseen.items():
        run = commands.run_of(author.change)
        seen = commands.journal.ends_of_run(run.id)[1] if run else author.change
        points = Point(history.until.line, min(seen, history.until.change)), history.until
        commits = git.commits(author.path, text, numbers, points)
        known = {commit: author._replace(commit=commit) for commit in set(commits.values())}
        for number, commit in commits.items():
            authors[number] = known[commit]
    return authors
