"""Predictions beside what then happened. What is predicted never informs its prediction."""
