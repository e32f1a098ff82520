"""The papers' full-scale models. They need the `full` extra, and nothing on the default path imports them."""
