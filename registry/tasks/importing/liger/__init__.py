"""The timings in a clone of Liger-Kernel, or in a CSV file that its scripts wrote."""
