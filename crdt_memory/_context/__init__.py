"""What to put in a prompt before answering, and summaries that rest on their parts."""
