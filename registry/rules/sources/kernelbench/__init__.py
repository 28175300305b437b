"""All that the registry knows of KernelBench, but for how the runner builds its problems."""
