"""The parts that the structure plot and the heat maps are put together from."""
