"""What differs from one kind of manifest to the next: its title, references and checks."""
