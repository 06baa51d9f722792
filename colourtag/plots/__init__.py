"""The figures of the fit and of the report. Each function returns a figure, and saves nothing."""
