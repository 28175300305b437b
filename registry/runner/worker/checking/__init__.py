"""How a kernel is put to the test: its varied inputs, its watched launches and its outputs."""
