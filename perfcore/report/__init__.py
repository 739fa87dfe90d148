"""One self-contained page on a decision. Compare shows the same charts and words."""
