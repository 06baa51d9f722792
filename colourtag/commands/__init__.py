"""The commands. Each is a thin layer over the function of the same name, imported only when it is needed."""
