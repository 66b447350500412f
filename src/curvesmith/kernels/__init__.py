"""The numerical inner loops: arrays and scalars in and out.

Each is written in Python and compiled when the package is built. `runtime` marks and calls them,
`simd.lanes` explains how they are written, and `compiler` turns them into native code.
"""
