"""The exports of experimentation platforms, in Tarelift's columns. A module for each platform."""
