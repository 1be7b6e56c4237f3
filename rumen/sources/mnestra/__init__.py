"""Mnestra, as the contract has it and as people run it."""
