"""Tables that are already typed: arrays, data frames, Parquet and Dask."""
