"""Operations that torch's CPU kernels are slow at for sentence lengths, compiled by numba.

Each stands in for a few torch calls, and is tested against them. Import them only on a CPU path:
a GPU machine need not have numba.
"""
