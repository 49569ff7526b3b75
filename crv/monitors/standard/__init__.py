"""The bundled properties of Python's standard library. Each docstring gives the reason."""

from crv.monitors.standard import arguments, databases, files, processes, threads

PROPERTIES: list[type] = [
    *threads.PROPERTIES,
    *files.PROPERTIES,
    *processes.PROPERTIES,
    *databases.PROPERTIES,
    *arguments.PROPERTIES,
]
