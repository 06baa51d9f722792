"""What each command does, as a Python function: it reads, calls the other folders, and writes."""
