"""The machine, in Numba. It works on blocks of memory that Python owns and passes by address."""
