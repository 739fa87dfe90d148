"""From runtimes, prices and limits to a choice of platform."""
