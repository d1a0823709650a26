"""One training loop, with its batches, loss, schedule and checkpoints."""
