"""Names files by their paths from the root of the repository that holds the working folder."""

import os
from pathlib import Path
from urllib.parse import quote

from crv.files.source_tree import SourceTree


class Repository:
    """The checkout that holds the working folder, or else the working folder itself."""

    def __init__(self) -> None:
        here = Path.cwd().resolve()
        workspace = Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
        # A checkout that was made without Git has no `.git`.
        outermost = workspace if here.is_relative_to(workspace) else here
        checkouts = (one for one in (here, *here.parents) if os.path.exists(one / ".git"))
        self._root = next(checkouts, outermost)
        # In a repository of several projects, the one in the working folder comes first.
        self._trees = {folder: SourceTree(folder) for folder in (here, self._root)}
        self._uris: dict[str, str] = {}

    def uri(self, file: str) -> str:
        """Return a file's URI, which is relative to the root if the file is beneath it."""
        if file not in self._uris:
            path = Path(os.path.abspath(file))
            # GitHub cannot show a result that is reached through a symbolic link.
            inside = (one for one in (_real(path), path) if one.is_relative_to(self._root))
            own = next(inside, None)
            self._uris[file] = _quoted(own.relative_to(self._root)) if own else path.as_uri()
        return self._uris[file]

    def source_uri(self, path: str) -> str:
        """Return the URI of the source file whose path ends so. A library's keeps that path."""
        for folder, tree in self._trees.items():
            if found := tree.find(path):
                return self.uri(str(folder / found))
        return (
            self.uri(path) if os.path.isabs(path) or os.path.isfile(path) else _quoted(Path(path))
        )

    def line(self, place: str) -> str | None:
        """Return the source line at a place, if its file is in the repository."""
        return next(filter(None, (tree.line(place) for tree in self._trees.values())), None)

    def definition_line(self, path: str, function: str) -> int | None:
        """Return the line at which a Python file defines a function, such as `Class.method`."""
        from crv.acceptance.sources import Sources

        for folder, tree in self._trees.items():
            if (found := tree.find(path)) and (source := Sources(folder).get(str(found))):
                lines = (scope.lineno for scope in source.scopes)
                return next((n for n in lines if source.function_at(n) == function), None)
        return None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path)) if os.path.exists(path) else path


def _quoted(path: Path) -> str:
    return quote(path.as_posix(), errors="replace")
