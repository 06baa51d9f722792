"""Which events and jets are kept, and in which region they count."""
