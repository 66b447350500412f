"""The numerical inner loops: arrays and scalars in and out.

Each is plain Python that gives the same bits whether NumPy interprets it or Numba compiles it.
`runtime` decides which, and `lanes` explains how they are written.
"""
