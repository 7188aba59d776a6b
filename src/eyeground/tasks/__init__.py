"""One module for each task. `catalogue` lists them."""
