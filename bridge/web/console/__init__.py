"""The browser console. Its phone, calls and audio use the same routes as everyone else."""

from bridge.web.console import facts, files, sessions

routes = [*files.routes, *sessions.routes, *facts.routes]
