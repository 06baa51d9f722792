"""What any program needs: errors, files, locks, progress, validation. Imports nothing else of ours."""
