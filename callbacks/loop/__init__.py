"""What every run has: evaluation, the task switch, the display and the run folder."""
