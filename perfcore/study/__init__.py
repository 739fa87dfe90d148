"""The facade that pages, the command line and notebooks call, one module a group of questions."""
