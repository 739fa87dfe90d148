"""The macrobenchmark kernels.

Every kernel is called as `kernel(*inputs, first, count)`. It does `count` items of work, such as rows or
tiles, starting at item `first` and wrapping round its inputs, and returns a checksum. So a burst of any
length sweeps on through the working set, and the work is the same on every machine.

Beside each kernel stands the function that makes its inputs for a working set of so many bytes.
"""
