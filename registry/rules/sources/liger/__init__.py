"""All that the registry knows of Liger-Kernel and its benchmark scripts."""
