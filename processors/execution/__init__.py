"""Planning chunks, and doing them in this process or on Dask."""
