"""What the ops add up to for one reader. All of it is computed when reading, through a `Lens`."""
