"""One module a file format; each yields runs or facts."""
