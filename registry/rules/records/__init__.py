"""What any record says: its references, values, samples, signers and standing."""
