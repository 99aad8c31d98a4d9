"""The page in the browser for finding photos and asking about them, and its local server."""

from importlib.util import find_spec

from dialoggraph.errors import InputError

if not (find_spec("starlette") and find_spec("uvicorn")):
    raise InputError('the app needs Starlette and uvicorn: in a clone of dialoggraph, run pip install ".[app]"')
