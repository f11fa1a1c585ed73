"""Simulating the Raspberry Pi's cores, to fit and check the cost tables in `targets/boards/cores`."""
