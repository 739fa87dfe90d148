"""The study file: its schema and all SQL."""
