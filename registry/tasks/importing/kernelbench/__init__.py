"""Reads KernelBench's files. rules/kernelbench says what they mean."""
