"""All that the registry knows of KernelBench. The runner's share is runner/kernelbench.py."""
