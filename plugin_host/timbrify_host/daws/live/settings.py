"""`timbrify daw install live --port N` rewrites this file."""

PORT = 9440
