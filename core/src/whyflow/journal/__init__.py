"""A run is a journal of events. This package folds them into state and decides what happens next."""
