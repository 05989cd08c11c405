"""What is to be drawn from: a problem, its axes, and a log-density with its bounds."""
