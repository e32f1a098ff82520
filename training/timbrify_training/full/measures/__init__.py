"""The papers' measures, for any model that the engine can run."""
