"""How a reader's question is read, and which records its words stand for."""
